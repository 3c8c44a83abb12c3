#!/bin/bash
set -e
sed -n 3,6p months.txt >middle.txt
