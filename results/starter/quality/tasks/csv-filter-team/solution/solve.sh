#!/bin/bash
set -e
grep ',sales$' staff.csv >sales.csv
