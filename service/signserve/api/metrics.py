"""Prometheus metrics. Every label's value comes from the store or the code, never from a request."""

from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from signserve.recognition.result import ModelId, Result

Transport = Literal["http", "stream"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_STAGES = ("queue", "decode", "detect", "classify")


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "signserve_requests_total",
            "Predictions, counting each item of a batch and each frame of a stream. "
            "The outcome is a status or an error's code.",
            ("model", "version", "transport", "outcome"),
            registry=registry,
        )
        self._duration = Histogram(
            "signserve_request_duration_seconds",
            "Time from a whole body to its result.",
            ("model", "version", "transport"),
            buckets=_SECONDS,
            registry=registry,
        )
        stages = Histogram(
            "signserve_stage_duration_seconds",
            "Time in each stage of a prediction.",
            ("stage",),
            buckets=_SECONDS,
            registry=registry,
        )
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}
        self.batch_size = Histogram(
            "signserve_batch_size",
            "Items in each run of a network; always 1 on a CPU.",
            buckets=(1, 2, 4, 8, 16, 32),
            registry=registry,
        )
        self.queue_depth = Gauge("signserve_queue_depth", "Jobs waiting for a thread.", registry=registry)
        self.streams_open = Gauge("signserve_streams_open", "Open WebSocket streams.", registry=registry)
        self.frames_dropped = Counter(
            "signserve_stream_frames_dropped_total", "Streamed frames that a newer one replaced.", registry=registry
        )
        self.model_info = Gauge(
            "signserve_model_info",
            "1 for each loaded version, with the device it runs on.",
            ("model", "version", "device"),
            registry=registry,
        )
        self.load_failures = Counter(
            "signserve_model_load_failures_total", "Versions that could not be loaded.", registry=registry
        )

    def count_result(self, result: Result, transport: Transport = "http") -> None:
        labels = (result.model.name, result.model.version, transport)
        self._requests.labels(*labels, result.status).inc()
        self._duration.labels(*labels).observe(result.latency_ms.total / 1000)
        for stage, histogram in self._stages.items():
            # A stage that did not run, such as detection for landmarks, is not a fast one.
            if milliseconds := getattr(result.latency_ms, stage):
                histogram.observe(milliseconds / 1000)

    def count_error(self, model: ModelId | None, code: str, transport: Transport = "http") -> None:
        self._requests.labels(*((model.name, model.version) if model else ("", "")), transport, code).inc()
