#!/bin/bash
set -e
echo timeout=30 >>client.conf
