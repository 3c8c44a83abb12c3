#!/bin/bash
set -e
mkdir logs
mv *.log logs/
