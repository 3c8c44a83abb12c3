#!/bin/bash
set -e
sed -i 's/ehco/echo/g' greet.sh
