#!/bin/bash
set -e
grep POST web.log | grep 500 >bad.txt
