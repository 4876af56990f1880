"""The GPU runtime: runs torch modules as CUDA graphs, in dynamic batches.

`runtime` does that in the calling process. `server` does it for several workers, each of which has a `client`.
"""
