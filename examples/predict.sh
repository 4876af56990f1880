#!/bin/sh
# sh examples/predict.sh examples/L.jpg
curl --silent --show-error --fail-with-body --data-binary "@$1" \
  --header "X-API-Key: ${SIGNSERVE_KEY:-}" \
  "${SIGNSERVE_URL:-http://localhost:8080}/v1/models/asl-alphabet/predict?top_k=3"
