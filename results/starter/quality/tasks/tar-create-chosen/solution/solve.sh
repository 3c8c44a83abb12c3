#!/bin/bash
set -e
tar -cf data.tar *.csv
