#!/bin/bash
set -e
sort -u tags.txt >unique.txt
