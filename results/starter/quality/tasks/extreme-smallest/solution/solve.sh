#!/bin/bash
set -e
sort -n prices.txt | head -n 1 >min.txt
