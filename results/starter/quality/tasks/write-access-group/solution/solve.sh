#!/bin/bash
set -e
chmod g+w shared.txt
