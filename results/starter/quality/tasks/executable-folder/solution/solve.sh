#!/bin/bash
set -e
chmod +x bin/*.sh
