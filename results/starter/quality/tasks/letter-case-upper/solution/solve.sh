#!/bin/bash
set -e
tr a-z A-Z <sign.txt >loud.txt
