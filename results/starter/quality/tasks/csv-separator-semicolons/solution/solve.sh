#!/bin/bash
set -e
tr ';' , <export.txt >export.csv
