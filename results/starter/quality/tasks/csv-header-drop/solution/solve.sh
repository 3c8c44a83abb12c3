#!/bin/bash
set -e
tail -n +2 books.csv >rows.csv
