"""MediaPipe's hand networks, rebuilt in torch from their TFLite files, then pruned and quantised."""
