#!/bin/bash
set -e
sort -o birds.txt birds.txt
