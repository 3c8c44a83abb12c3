#!/bin/bash
set -e
tr ' ' _ <titles.txt >slugs.txt
