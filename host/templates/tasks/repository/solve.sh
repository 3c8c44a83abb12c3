#!/bin/bash
git apply --index --whitespace=nowarn /solution/solution.patch
