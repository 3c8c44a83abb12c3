#!/bin/bash
set -e
gzip -d notes.txt.gz
