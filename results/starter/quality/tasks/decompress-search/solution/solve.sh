#!/bin/bash
set -e
gzip -dc app.log.gz | grep ERROR >errors.txt
