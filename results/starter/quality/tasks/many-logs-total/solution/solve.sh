#!/bin/bash
set -e
cat logs/* | grep -c ERROR >total.txt
