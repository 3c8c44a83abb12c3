#!/bin/bash
set -e
grep ',[0-9]$' parts.csv >low.csv
