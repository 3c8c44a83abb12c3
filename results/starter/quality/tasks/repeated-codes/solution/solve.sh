#!/bin/bash
set -e
sort codes.txt | uniq -d >repeats.txt
