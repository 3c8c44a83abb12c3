#!/bin/bash
set -e
gzip -n old.log
