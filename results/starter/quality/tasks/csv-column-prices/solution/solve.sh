#!/bin/bash
set -e
tail -n +2 stock.csv | cut -d ';' -f 3 >prices.txt
