#!/bin/bash
set -e
cp app.conf app.conf.bak
