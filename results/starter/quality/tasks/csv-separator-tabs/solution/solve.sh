#!/bin/bash
set -e
tr , '\t' <table.csv >table.tsv
