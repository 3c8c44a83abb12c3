#!/bin/bash
set -e
grep -c WARN server.log >count.txt
