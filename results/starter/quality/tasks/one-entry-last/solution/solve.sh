#!/bin/bash
set -e
grep login auth.log | tail -n 1 >last.txt
