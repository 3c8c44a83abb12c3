#!/bin/bash
set -e
tar -xzf setup.tar.gz app.conf
