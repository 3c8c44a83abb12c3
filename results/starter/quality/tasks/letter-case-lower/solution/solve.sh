#!/bin/bash
set -e
tr A-Z a-z <hosts.txt >clean.txt
