#!/bin/bash
set -e
sort -n sizes.txt >sorted.txt
