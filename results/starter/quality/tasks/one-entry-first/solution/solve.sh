#!/bin/bash
set -e
grep -m 1 ERROR build.log >first.txt
