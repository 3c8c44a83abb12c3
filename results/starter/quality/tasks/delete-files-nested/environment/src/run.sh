#!/bin/sh
echo start
echo working
echo done
