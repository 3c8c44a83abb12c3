#!/bin/bash
set -e
sort -u colors.txt | wc -l >count.txt
