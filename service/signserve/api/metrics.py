"""Prometheus metrics. Every label's value comes from the store or the code, never from a request."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.multiprocess import MultiProcessCollector

from signserve.recognition.result import ModelId, Result

type Transport = Literal["http", "stream", "v2"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
_PROBABILITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_STAGES = ("queue", "decode", "detect", "classify")


class Metrics:
    def __init__(self) -> None:
        registry = self._exposed = CollectorRegistry()
        ProcessCollector(registry=registry)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Each worker writes its values to a file there, and whichever is asked adds them all up.
            MultiProcessCollector(exposed := CollectorRegistry())
            self._exposed = exposed

        def total(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"signserve_{name}", meaning, labels, registry=registry, multiprocess_mode="livesum")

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
        self._confidence = Histogram(
            "signserve_confidence",
            "The best prediction's probability, where there was a hand.",
            ("model", "version"),
            buckets=_PROBABILITIES,
            registry=registry,
        )
        self._labels = Counter(
            "signserve_labels_total", "Answers of `ok`, by label.", ("model", "version", "label"), registry=registry
        )
        self.queue_depth = total("queue_depth", "Jobs waiting for a thread.")
        self.held_bytes = total("held_bytes", "Bytes of uploads in memory.")
        self.streams_open = total("streams_open", "Open WebSocket streams.")
        self._workers = total("workers", "Workers that are loaded and warm.")
        self._memory = total("resident_memory_bytes", "Resident memory of all the workers.")
        self._gpu_memory = total("gpu_memory_bytes", "GPU memory that torch has reserved.", "device")
        self.frames_dropped = Counter(
            "signserve_stream_frames_dropped_total", "Streamed frames that a newer one replaced.", registry=registry
        )
        self._model_info = Gauge(
            "signserve_model_info",
            "1 for each loaded version, with the device it runs on.",
            ("model", "version", "device"),
            registry=registry,
            multiprocess_mode="livemax",
        )
        self.load_failures = Counter(
            "signserve_model_load_failures_total", "Versions that could not be loaded.", registry=registry
        )
        # Each has few values, and the library would check and lock anew for every request.
        self._series = cache(lambda metric, *labels: metric.labels(*labels))
        self._shown: set[tuple[str, int, str]] = set()
        self._showing = threading.Lock()

    def exposition(self, accept: str) -> tuple[bytes, str]:
        encode, content_type = choose_encoder(accept)
        return encode(self), content_type

    def collect(self) -> Iterator[Metric]:
        for family in self._exposed.collect():
            if family.name == "signserve_model_info":
                # A worker's file cannot drop a series, so a version that was unloaded is left at 0.
                family.samples = [sample for sample in family.samples if sample.value]
            yield family

    def show_state(self, loaded: Sequence[ModelId], device: str, gpu_bytes: int | None) -> None:
        now = {(model.name, model.version, device) for model in loaded}
        with self._showing:
            for labels in self._shown ^ now:
                self._model_info.labels(*labels).set(labels in now)
            self._shown = now
        self._workers.set(1)
        self._memory.set(psutil.Process().memory_info().rss)
        if gpu_bytes is not None:
            self._gpu_memory.labels(device).set(gpu_bytes)

    def count_result(self, result: Result, transport: Transport) -> None:
        model = (result.model.name, result.model.version)
        self._series(self._requests, *model, transport, result.status).inc()
        self._series(self._duration, *model, transport).observe(result.latency_ms.total / 1000)
        if result.predictions:
            self._series(self._confidence, *model).observe(result.predictions[0].probability)
        if result.label is not None:
            self._series(self._labels, *model, result.label).inc()
        for stage, histogram in self._stages.items():
            # A stage that did not run, such as detection for landmarks, is not a fast one.
            if milliseconds := getattr(result.latency_ms, stage):
                histogram.observe(milliseconds / 1000)

    def count_error(self, model: ModelId | None, code: str, transport: Transport) -> None:
        self._requests.labels(*((model.name, model.version) if model else ("", "")), transport, code).inc()
