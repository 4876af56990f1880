"""signserve's command line, with torch on the CPU standing in for a GPU.

    python -m benchmarks.servers.cpu_as_gpu serve --device cuda [OPTIONS]

All of the GPU's code runs, but for CUDA's graphs, its streams and half precision.
"""

from signserve import cli
from signserve.runtime import devices

# Not under the guard below, since the server's other processes import this module too.
devices.find_gpu = lambda device: None if device == "cpu" else "cpu"

if __name__ == "__main__":
    cli.main()
