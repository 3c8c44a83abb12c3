#!/bin/bash
set -e
sed -i '/^#/d' app.conf
