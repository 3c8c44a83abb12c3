#!/bin/bash
set -e
sed -i 's|/srv/old|/srv/new|g' paths.conf
