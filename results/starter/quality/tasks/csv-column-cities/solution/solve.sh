#!/bin/bash
set -e
cut -d , -f 2 people.csv >cities.txt
