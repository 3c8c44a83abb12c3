#!/bin/bash
set -e
grep -l panic *.log >found.txt
