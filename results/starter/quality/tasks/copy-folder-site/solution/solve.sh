#!/bin/bash
set -e
cp -r site site-old
