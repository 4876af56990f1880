"""python examples/predict.py examples/L.jpg"""

import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

server = os.environ.get("SIGNSERVE_URL", "http://localhost:8080")
request = Request(
    f"{server}/v1/models/asl-alphabet/predict",
    Path(sys.argv[1]).read_bytes(),
    {"X-API-Key": os.environ.get("SIGNSERVE_KEY", "")},
)
try:
    with urlopen(request, timeout=30) as response:
        result = json.load(response)
except HTTPError as error:
    sys.exit(json.load(error)["detail"])
# The label is null unless the model is sure.
print(result["label"] or result["status"])
