"""The server beside plain FastAPI, under `wrk`; then a soak with bad requests and model swaps. Run it alone."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import uvicorn
from best import ENCODER
from corpus import Corpus, arguments, print_table
from fastapi import FastAPI
from measuring import POLYTAG
from pydantic import BaseModel

import polytag

SECONDS, CONNECTIONS, SOAK = 8, 32, 200_000
# One request in `bad` is broken, if `bad` is given. Failures are statuses that neither kind of request should get.
SCRIPT = """
local bodies, sent, threads = {}, 0, {}
broken, refused, failed = 0, 0, 0
function setup(thread) table.insert(threads, thread) end
function init(given)
  for line in io.lines(given[1]) do table.insert(bodies, line) end
  bad = tonumber(given[2])
end
function request()
  sent = sent + 1
  local body = bodies[sent % #bodies + 1]
  if bad > 0 and sent % bad == 0 then body, broken = body:sub(1, 12), broken + 1 end
  return wrk.format("POST", "/predict", {["Content-Type"] = "application/json"}, body)
end
function response(status)
  if status == 422 then refused = refused + 1 elseif status ~= 200 then failed = failed + 1 end
end
function done(summary, latency)
  local own, errors = threads[1], summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("result %d %d %d %d", summary.requests, summary.duration, latency:percentile(99),
    own:get("failed") + lost + math.max(0, own:get("refused") - own:get("broken"))))
end
"""


class Texts(BaseModel):
    texts: list[str]


def plain(kind, folder, port):
    """As a tutorial would have it: a synchronous route that calls the model."""
    if kind == "scikit-learn":
        from peers import ScikitLearn

        predict = ScikitLearn(Corpus(folder)).predict
    else:
        from sentence_transformers import SentenceTransformer

        encoder = SentenceTransformer(ENCODER, device="cpu")

        def predict(texts):
            return encoder.encode(texts)[:, :28] > 0  # stands for a head that costs nothing

    app = FastAPI()

    @app.post("/predict")
    def route(body: Texts):
        return {"labels": [row.nonzero()[0].tolist() for row in predict(body.texts)]}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


@contextmanager
def served(start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = psutil.Process(start(port))
    try:
        while process.status() != psutil.STATUS_ZOMBIE:
            try:
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/openapi.json").close()
                break
            except OSError:
                time.sleep(0.3)
        yield port, process
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()


def ours(model):
    return served(
        lambda port: subprocess.Popen([*POLYTAG, "serve", model, "--port", str(port)], stderr=subprocess.DEVNULL).pid
    )


def peer(kind, folder):
    def start(port):
        (process := get_context("spawn").Process(target=plain, args=(kind, folder, port))).start()
        return process.pid

    return served(start)


def load(port, folder, seconds, bad=0):
    """Requests, requests a second, p99 in milliseconds, and failures."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "20s", "-s", folder / "load.lua"]
    printed = subprocess.check_output(
        [*command, f"http://127.0.0.1:{port}", "--", folder / "bodies", str(bad)], text=True
    )
    requests, microseconds, p99, failures = map(int, re.search("result (.*)", printed)[1].split())
    return requests, round(1e6 * requests / microseconds), p99 / 1000, failures


def soak(tagger, folder):
    models, rows, requests, failures = [tagger.tune(optimize="macro-f1"), tagger], [], 0, 0
    with ours(folder / "model") as (port, process):
        while requests < SOAK:
            if len(rows) % 3 == 2:
                (folder / "model").write_bytes((folder / "model").read_bytes()[:1000])
            else:
                models[len(rows) % 3].save(folder / "model")
            done, _, _, failed = load(port, folder, 3, bad=20)
            requests, failures = requests + done, failures + failed
            rows.append(process.memory_info().rss >> 20)
    print(f"\n{requests:,} requests, {failures} failures. Megabytes after each of {len(rows)} swaps: {rows}")


def main():
    parser = arguments(__doc__, ["goemotions"])
    parser.add_argument("--best", help="a saved best model, to time beside sentence-transformers")
    given = parser.parse_args()
    corpus = Corpus(given.data / given.sets[0])
    with tempfile.TemporaryDirectory() as name:
        folder, tagger, rows = Path(name), polytag.Tagger().fit(*corpus.train), {}
        (folder / "load.lua").write_text(SCRIPT)
        (folder / "bodies").write_text("\n".join(json.dumps({"texts": [text]}) for text in corpus.test.texts))
        tagger.save(folder / "model")
        servers = {"fast": ours(folder / "model"), "scikit-learn": peer("scikit-learn", corpus.folder)}
        if given.best:
            servers |= {"best": ours(given.best), "sentence-transformers": peer("sentence-transformers", None)}
        for title, server in servers.items():
            with server as (port, _):
                load(port, folder, 1)
                rows[title] = load(port, folder, SECONDS)[1:]
        print_table(f"One text a request, {CONNECTIONS} connections", ["requests/s", "p99, ms", "failures"], rows)
        sys.stdout.flush()
        soak(tagger, folder)


if __name__ == "__main__":
    main()
