#!/bin/sh
ehco hello
echo and
ehco goodbye
