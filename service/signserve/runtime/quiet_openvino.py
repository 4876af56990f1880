"""The only import of OpenVINO, which posts analytics while importing unless told not to first."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

__all__ = ["ov"]
