#!/bin/bash
set -e
sed 's/$/.png/' icons.txt >files.txt
