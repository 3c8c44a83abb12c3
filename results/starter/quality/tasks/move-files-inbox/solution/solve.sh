#!/bin/bash
set -e
mv inbox/order.txt done/
