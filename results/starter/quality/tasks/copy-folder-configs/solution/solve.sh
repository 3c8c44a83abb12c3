#!/bin/bash
set -e
mkdir saved
cp etc/*.conf saved/
