#!/bin/bash
set -e
tar -xzf bundle.tar.gz
