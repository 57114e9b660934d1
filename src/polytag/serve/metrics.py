"""Prometheus metrics. A label's rate beside its rate in training shows drift."""

import threading
from collections import Counter as Tally
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from polytag.serve.current import Current

_PATHS = ("/predict", "/explain")  # any other is counted as "other", so that callers cannot add series
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, current: Current, waiting: Callable[[], int]) -> None:
        self._current, self._waiting, self._lock = current, waiting, threading.Lock()
        self._requests, self._labels, self._texts, self._confidence = Tally[tuple[str, int]](), Tally[str](), 0, 0.0
        self._counted = ""
        self.registry = CollectorRegistry()
        seconds = Histogram(
            "polytag_request_seconds", "Time to answer", ["path"], buckets=_BUCKETS, registry=self.registry
        )
        self._seconds = {path: seconds.labels(path) for path in _PATHS}
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def answered(self, path: str, status: int, seconds: float) -> None:
        self._requests[path if path in _PATHS else "other", status] += 1
        if path in _PATHS and status == 200:
            self._seconds[path].observe(seconds)

    def predicted(self, model: str, predictions: list[dict[str, Any]]) -> None:
        with self._lock:
            if model != self._counted:  # another model's labels and rates are its own
                self._counted, self._labels, self._texts, self._confidence = model, Tally(), 0, 0.0
            self._labels.update(label for prediction in predictions for label in prediction["labels"])
            self._confidence += sum(prediction["confidence"] for prediction in predictions)
            self._texts += len(predictions)

    def collect(self) -> Iterator[Metric]:
        model, predictor = self._current.loaded
        with self._lock:
            labels, texts, confidence = self._labels.copy(), self._texts, self._confidence
        requests = CounterMetricFamily("polytag_requests", "Requests answered", labels=["path", "status"])
        for (path, status), count in list(self._requests.items()):
            requests.add_metric([path, str(status)], count)
        counts = CounterMetricFamily("polytag_label_predictions", "Texts given each label", labels=["label"])
        rates = GaugeMetricFamily("polytag_label_rate", "Share of texts given each label so far", labels=["label"])
        usual = GaugeMetricFamily("polytag_label_training_rate", "Share of training rows with it", labels=["label"])
        for label, count in zip(predictor.labels, predictor.record.label_counts, strict=True):
            counts.add_metric([label], labels[label])
            rates.add_metric([label], labels[label] / max(1, texts))
            usual.add_metric([label], count / max(1, predictor.record.rows))
        serving = GaugeMetricFamily("polytag_model_info", "The model being served", labels=["model"])
        serving.add_metric([model], 1)
        yield from (requests, counts, rates, usual, serving)
        yield CounterMetricFamily("polytag_texts", "Texts predicted", texts)
        yield CounterMetricFamily("polytag_confidence", "The sum of their confidences", confidence)
        yield GaugeMetricFamily("polytag_waiting_texts", "Texts in the queue", self._waiting())
        yield GaugeMetricFamily(
            "polytag_replacement_failed", "The file is not usable", self._current.replacement_failed
        )
