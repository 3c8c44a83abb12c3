#!/bin/bash
set -e
ln -s v2.txt latest.txt
