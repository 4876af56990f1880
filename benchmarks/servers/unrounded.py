"""signserve with no network in 8 bits, as the reference for a GPU, which rounds none that far."""

import runpy

from signserve.runtime.openvino import runtime

if __name__ == "__main__":
    runtime._HAS_INT8 = False
    runpy.run_module("signserve", run_name="__main__")
