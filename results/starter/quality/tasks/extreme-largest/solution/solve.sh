#!/bin/bash
set -e
sort -n heights.txt | tail -n 1 >max.txt
