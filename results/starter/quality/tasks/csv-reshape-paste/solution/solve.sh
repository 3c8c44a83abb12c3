#!/bin/bash
set -e
paste -d , items.txt counts.txt >stock.csv
