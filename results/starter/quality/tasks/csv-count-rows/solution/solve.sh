#!/bin/bash
set -e
tail -n +2 orders.csv | wc -l >count.txt
