#!/bin/bash
set -e
tail -n 3 queue.log >queue.new
mv queue.new queue.log
