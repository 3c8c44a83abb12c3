#!/bin/bash
set -e
mkdir out
echo ready >out/status.txt
