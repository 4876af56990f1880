"""Examples for the OpenAPI document. Each body works as it stands; the files are a single pixel, with no hand."""

_IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGM4AQAAygDJmcpdfgAAAABJRU5ErkJggg=="
_CLIP = "R0lGODlhAQABAIAAAMjIyKCgoCH5BAAKAAAALAAAAAABAAEAAAICRAEAIfkEAAoAAAAsAAAAAAEAAQAAAgJMAQA7"
# The letter L: the wrist, then a row for each digit.
_JOINTS = [
    [0.49, 0.77, 0.0],
    [0.57, 0.73, -0.07], [0.63, 0.68, -0.1], [0.7, 0.64, -0.13], [0.75, 0.62, -0.15],
    [0.57, 0.5, -0.05], [0.58, 0.38, -0.09], [0.58, 0.3, -0.11], [0.58, 0.23, -0.13],
    [0.52, 0.5, -0.04], [0.52, 0.43, -0.09], [0.52, 0.53, -0.09], [0.53, 0.59, -0.08],
    [0.47, 0.52, -0.03], [0.47, 0.47, -0.09], [0.48, 0.57, -0.08], [0.48, 0.6, -0.05],
    [0.43, 0.54, -0.04], [0.42, 0.5, -0.07], [0.43, 0.57, -0.06], [0.44, 0.61, -0.05],
]  # fmt: skip
_LANDMARKS = {"hands": [{"landmarks": _JOINTS}], "width": 640, "height": 480}

PATH = {"model": "asl-alphabet", "name": "asl-alphabet", "version": "1"}
JSON_BODIES = {
    "landmarks": {"value": _LANDMARKS},
    "image": {"value": {"image": _IMAGE}},
    "clip": {"value": {"clip": _CLIP}},
    "frames": {"value": {"frames": [_IMAGE, _IMAGE], "fps": 10}},
}
BATCH = {"items": [_LANDMARKS, {"image": _IMAGE}]}
INFERENCE = {"inputs": [{"name": "media", "datatype": "BYTES", "shape": [1], "data": [_IMAGE]}]}

RESULT = {
    "request_id": "1605e0bbcb8e413cb6affdadcfc76eea",
    "model": {"name": "asl-alphabet", "version": 1},
    "status": "ok",
    "label": "B",
    "predictions": [{"label": "B", "probability": 0.97}, {"label": "F", "probability": 0.01}],
    "hands": [{"box": [0.36, 0.22, 0.68, 0.81], "handedness": "right", "score": 0.99}],
    "hints": [],
    "media": {"kind": "image", "width": 480, "height": 640},
    "latency_ms": {"queue": 0.1, "decode": 0.8, "detect": 9.6, "classify": 1.9, "total": 12.5},
}
PROBLEM = {
    "type": "about:blank",
    "title": "Bad Request",
    "status": 400,
    "code": "unreadable_media",
    "detail": "The JPEG image is cut off or damaged. Send the whole file, unchanged.",
}
