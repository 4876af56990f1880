"""The server's logs and Prometheus metrics."""
