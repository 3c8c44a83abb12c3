#!/bin/bash
set -e
grep -ow tea orders.txt | wc -l >count.txt
