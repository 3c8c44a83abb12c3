#!/bin/bash
set -e
grep . draft.txt >clean.txt
