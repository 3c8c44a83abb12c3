#!/bin/bash
set -e
grep -ci failed jobs.log >count.txt
