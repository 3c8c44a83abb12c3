#!/bin/bash
set -e
rm *.tmp
