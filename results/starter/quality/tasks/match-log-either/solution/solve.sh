#!/bin/bash
set -e
grep -E 'WARN|ERROR' sys.log >issues.txt
