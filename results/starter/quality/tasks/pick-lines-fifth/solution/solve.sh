#!/bin/bash
set -e
sed -n 5p planets.txt >line.txt
