#!/bin/sh
set -e
# The cache must be writable, and an empty volume mounted there would hide what the image brings.
mkdir -p "$SIGNSERVE_CACHE_DIR"
cp --recursive --update /opt/signserve/cache/. "$SIGNSERVE_CACHE_DIR"
exec signserve "$@"
