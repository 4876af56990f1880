"""Runs any torch module fast: through OpenVINO on a CPU, through CUDA graphs on a GPU."""

from signserve.runtime.devices import open_runtime
from signserve.runtime.interface import Array, Input, ModuleSpec, Runner, Runtime

__all__ = ["Array", "Input", "ModuleSpec", "Runner", "Runtime", "open_runtime"]
