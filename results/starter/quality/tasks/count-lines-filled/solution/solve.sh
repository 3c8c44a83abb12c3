#!/bin/bash
set -e
grep -c . poem.txt >count.txt
