#!/bin/bash
set -e
chmod 444 rules.txt
