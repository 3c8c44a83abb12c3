#!/bin/bash
set -e
chmod 640 db.conf
