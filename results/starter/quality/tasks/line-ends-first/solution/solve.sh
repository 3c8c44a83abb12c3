#!/bin/bash
set -e
head -n 4 steps.txt >top.txt
