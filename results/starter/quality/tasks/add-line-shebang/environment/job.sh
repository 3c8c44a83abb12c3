set -e
echo fetch
echo build
echo done
