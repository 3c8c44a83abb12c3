#!/bin/bash
set -e
: >debug.log
