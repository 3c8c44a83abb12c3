#!/bin/bash
set -e
wc -w <story.txt >words.txt
