#!/bin/bash
set -e
head -n 1 sales.csv >header.txt
