#!/bin/bash
set -e
cut -d ' ' -f 2 requests.log >paths.txt
