#!/bin/bash
set -e
find src -name '*.bak' -delete
