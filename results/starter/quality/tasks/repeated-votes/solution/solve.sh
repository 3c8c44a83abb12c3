#!/bin/bash
set -e
sort votes.txt | uniq -c | sort -nr | head -n 1 | tr -d ' 0-9' >winner.txt
