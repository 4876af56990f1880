"""Imports OpenVINO with its telemetry off. No other module may import it, since it posts analytics while importing."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

__all__ = ["ov"]
