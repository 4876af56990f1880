"""The GPU runtime: runs torch modules as CUDA graphs, in dynamic batches."""
