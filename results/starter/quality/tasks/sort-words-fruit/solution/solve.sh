#!/bin/bash
set -e
sort fruit.txt >sorted.txt
