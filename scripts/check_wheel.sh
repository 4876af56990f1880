#!/usr/bin/env bash
# Installs the wheel as a user would, outside the checkout and with the latest libraries, and reads a photo and a clip.
# Usage: scripts/check_wheel.sh PYTHON
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$1" -m venv venv
venv/bin/pip wheel --quiet --no-deps "$checkout"
venv/bin/pip install --quiet --no-compile --only-binary :all: signserve-*.whl
cp "$checkout"/examples/{L.jpg,BLV.mp4} .
venv/bin/signserve predict L.jpg BLV.mp4 --model asl-alphabet --cache-dir cache | tee answers
grep -q '^L.jpg: L ' answers
grep -q '^BLV.mp4: "BLV"' answers
