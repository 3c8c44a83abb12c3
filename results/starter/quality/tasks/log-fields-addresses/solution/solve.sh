#!/bin/bash
set -e
cut -d ' ' -f 1 access.log | sort -u >ips.txt
