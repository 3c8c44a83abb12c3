#!/bin/bash
set -e
mkdir backup
cp report.txt backup/
