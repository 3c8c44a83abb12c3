#!/bin/bash
set -e
sort -t , -k 2,2n laps.csv >sorted.csv
