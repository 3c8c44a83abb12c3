#!/bin/bash
set -e
mv draft.txt final.txt
