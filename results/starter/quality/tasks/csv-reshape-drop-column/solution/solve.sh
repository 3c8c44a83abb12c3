#!/bin/bash
set -e
cut -d , -f 1,3 users.csv >public.csv
