#!/bin/bash
# The reference solution, which the harness never sees. It shows that the task can be solved.
awk -F , 'NR > 1 { total += $2 } END { print total }' prices.csv >total.txt
