#!/bin/bash
set -e
cat new.txt >>list.txt
