#!/bin/bash
set -e
mkdir -p data/raw/images
