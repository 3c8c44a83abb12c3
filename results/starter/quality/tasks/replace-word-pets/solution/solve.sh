#!/bin/bash
set -e
sed -i 's/cat/dog/g' pets.txt
