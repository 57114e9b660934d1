"""The server, as a real process on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from polytag import Predictor
from polytag.serve.app import create_app

KEY = "sixteen-characters-or-more"


@contextmanager
def serving(model, **environment):
    command = [sys.executable, "-m", "polytag", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with httpx.Client(base_url=address, trust_env=False, timeout=30) as client:
                yield client, process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client(model_file):
    with serving(model_file) as (client, _):
        yield client


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_concurrent_requests_each_get_the_librarys_answer(client, tagger, tickets):
    requests = [tickets.texts[at : at + at % 4] for at in range(200)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda texts: client.post("/predict", json={"texts": texts}).json(), requests))
    for texts, answer in zip(requests, answers, strict=True):
        assert [found["labels"] for found in answer["predictions"]] == tagger.predict(texts)
    (found,) = answers[1]["predictions"]
    assert found["confidence"] == pytest.approx(tagger.predict_confidence(requests[1])[0])
    assert [found["scores"][name] for name in tagger.classes_] == pytest.approx(
        tagger.predict_proba(requests[1])[0], abs=1e-6
    )


def test_explain_and_the_schema(client, tagger):
    found = client.post("/explain", json={"text": "my money back"}).json()
    assert found["labels"][0]["for"] == tagger.explain("my money back")["labels"][0]["for"]
    assert found["model"] == client.get("/health").json()["model"]
    schema = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]["content"][
        "application/json"
    ]
    assert schema["schema"]["required"] == ["texts"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 422),
        (b'{"texts": "secret"}', 422),
        (b'{"texts": [null, "secret"]}', 422),
        (b'{"text": "secret"}', 422),
        (b'{"texts": ["\xff"]}', 422),
        (b"[" * 100_000, 422),
        (b'{"texts": [%s""]}' % (b'"",' * 1000), 422),
        (b" " * 4_000_001, 413),
        ([b" " * 1_000_000] * 5, 413),
    ],
    ids=range(9),
)
def test_bad_requests_are_refused(client, body, status):
    answer = client.post("/predict", content=body)
    assert answer.status_code == status and "secret" not in answer.text


def test_only_localhost_is_answered_without_a_key(client):
    assert client.get("/health", headers={"Host": "elsewhere.example"}).status_code == 403
    assert client.get("/health", headers={"Host": "[::1]:80"}).status_code == 200


def test_another_address_needs_a_key(run, model_file, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *given, **options: pytest.fail("it listened"))
    for key in ("", "short"):
        monkeypatch.setenv("POLYTAG_API_KEY", key)
        assert "POLYTAG_API_KEY" in run("serve", model_file, "--host", "0.0.0.0").err


def test_the_key_guards_all_but_the_page_and_health(model_file):
    with TestClient(create_app(model_file, KEY)) as client:
        assert [client.get(path).status_code for path in ("/", "/health", "/metrics")] == [200, 200, 401]
        keys = {}, {"X-API-Key": "wrong"}, {"X-API-Key": KEY}, {"Authorization": f"Bearer {KEY}"}
        assert [client.post("/predict", json={"texts": []}, headers=key).status_code for key in keys] == [
            401,
            401,
            200,
            200,
        ]


def test_a_full_queue_is_refused_and_the_rest_are_batched(model_file, monkeypatch):
    monkeypatch.setattr("polytag.serve.batcher.MAX_WAITING_TEXTS", 6)
    release, sizes, run = threading.Event(), [], Predictor.run

    def slowly(self, texts, **options):
        sizes.append(len(texts))
        release.wait(30)
        return run(self, texts, **options)

    monkeypatch.setattr(Predictor, "run", slowly)
    with TestClient(create_app(model_file), "http://localhost") as client, ThreadPoolExecutor(6) as pool:
        waiting = [pool.submit(client.post, "/predict", json={"texts": ["refund please"]}) for _ in range(6)]
        eventually(lambda: "polytag_waiting_texts 6.0" in client.get("/metrics").text)
        assert client.post("/predict", json={"texts": ["a"]}).status_code == 503
        release.set()
        assert {request.result().status_code for request in waiting} == {200} and len(sizes) <= 2
        families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert (found["polytag_label_rate", "refund"], found["polytag_label_rate", "bug"]) == (1, 0)
    assert found["polytag_requests_total", "/predict", "503"] == 1


def test_a_failure_logs_no_text(model_file, monkeypatch, caplog):
    monkeypatch.setattr(Predictor, "run", lambda self, texts, **options: int(texts[0]))
    with TestClient(create_app(model_file), "http://localhost") as client:
        assert client.post("/predict", json={"texts": ["sec" + "ret"]}).status_code == 500
    assert "ValueError" in caplog.text and "secret" not in caplog.text


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_it_swaps_models_keeps_the_old_over_a_bad_one_and_drains(model_file, tagger, tmp_path):
    shutil.copy(model_file, path := tmp_path / "m")
    with serving(path) as (client, process):

        def answer():
            return client.post("/predict", json={"texts": ["a secret"]}).raise_for_status().json()

        first = answer()["model"]
        path.write_bytes(model_file.read_bytes()[:999])
        eventually(lambda: answer()["model"] == first and client.get("/health").json()["replacement_failed"])
        tagger.tune(rules={"min_labels": 3}).save(path)
        eventually(lambda: answer()["model"] != first)
        assert len(answer()["predictions"][0]["labels"]) == 3

        body = b'{"texts": ["a secret"]}'
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
            slow.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body))
            answer()
            process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            slow.sendall(body)
            assert slow.recv(100).startswith(b"HTTP/1.1 200")
        log = process.communicate(timeout=30)[1]
    assert "truncated" in log and "secret" not in log
