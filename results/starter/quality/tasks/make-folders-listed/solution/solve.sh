#!/bin/bash
set -e
xargs mkdir <teams.txt
