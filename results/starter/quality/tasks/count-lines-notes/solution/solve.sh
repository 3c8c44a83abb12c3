#!/bin/bash
set -e
wc -l <notes.txt >count.txt
