#!/bin/bash
set -e
echo 2.4.1 >version.txt
