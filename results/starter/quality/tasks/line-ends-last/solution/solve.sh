#!/bin/bash
set -e
tail -n 2 events.txt >recent.txt
