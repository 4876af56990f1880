"""Runs any torch module fast: through OpenVINO on a CPU, through CUDA graphs on a GPU."""

from signserve.runtime.devices import open_runtime
from signserve.runtime.interface import Array, Blueprint, Input, Runner, Runtime

__all__ = ["Array", "Blueprint", "Input", "Runner", "Runtime", "open_runtime"]
