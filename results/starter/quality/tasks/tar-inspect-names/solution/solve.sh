#!/bin/bash
set -e
tar -tzf pack.tar.gz >names.txt
