#!/bin/bash
set -e
gzip -nk data.txt
