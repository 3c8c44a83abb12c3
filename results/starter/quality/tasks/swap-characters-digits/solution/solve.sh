#!/bin/bash
set -e
tr -d 0-9 <labels.txt >plain.txt
