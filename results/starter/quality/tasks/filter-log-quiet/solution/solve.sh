#!/bin/bash
set -e
grep -v DEBUG run.log >quiet.log
