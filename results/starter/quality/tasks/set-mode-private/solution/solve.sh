#!/bin/bash
set -e
chmod 600 diary.txt
