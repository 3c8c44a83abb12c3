#!/bin/bash
set -e
mkdir restored
tar -xzf backup.tar.gz -C restored
