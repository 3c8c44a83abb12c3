#!/bin/bash
set -e
sed 's|^|docs/|' pages.txt >paths.txt
