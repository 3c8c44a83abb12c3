#!/bin/bash
set -e
sed 's/NAME/Ada/g' template.txt >letter.txt
