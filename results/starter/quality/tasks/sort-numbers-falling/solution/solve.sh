#!/bin/bash
set -e
sort -nr scores.txt >ranked.txt
