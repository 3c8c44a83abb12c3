#!/bin/bash
set -e
grep -c ',open$' tickets.csv >count.txt
