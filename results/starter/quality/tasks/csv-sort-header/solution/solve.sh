#!/bin/bash
set -e
head -n 1 towns.csv >sorted.csv
tail -n +2 towns.csv | sort >>sorted.csv
