"""Many labels beside napkinXC and Omikuji, millions of rows, and outsized inputs. Run it alone, on Linux."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from corpus import Corpus, arguments, print_table
from measuring import POLYTAG, kept, peak_megabytes, run, timed
from peers import THREADS
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer
from synthetic import table

import polytag

ROWS, LABELS, TEST_ROWS = 200_000, 30_000, 10_000


def ours(texts, labels, folder):
    predictor = polytag.Tagger().fit(texts, labels).predictor_
    return lambda new: predictor.run(new, top=5).sets.named(predictor.names)


def features_and_marks(texts, labels):
    words, binarizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32), MultiLabelBinarizer(sparse_output=True)
    return words, words.fit_transform(texts), binarizer.fit_transform(labels), binarizer.classes_


def napkin(texts, labels, folder):
    from napkinxc.models import PLT

    words, features, marks, names = features_and_marks(texts, labels)
    model = PLT(str(folder / "napkin"), threads=THREADS, seed=0)
    model.fit(features, marks.tolil().rows.tolist())
    model.load()
    return lambda new: [names[row] for row in model.predict(words.transform(new), top_k=5)]


def omikuji(texts, labels, folder):
    from concurrent.futures import ThreadPoolExecutor

    from omikuji import Model

    words, features, marks, names = features_and_marks(texts, labels)
    with (path := folder / "train.txt").open("wb") as file:
        file.write(f"{features.shape[0]} {features.shape[1]} {len(names)}\n".encode())
        dump_svmlight_file(features, marks, file, multilabel=True)
    model = Model.train_on_data(str(path), n_threads=THREADS)

    def best(row):
        return names[[label for label, _ in model.predict(list(zip(*row, strict=True)), top_k=5)]]

    def predict(new):
        rows = words.transform(new).tolil()
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(best, zip(rows.rows, rows.data, strict=True)))

    return predict


def many_labels(fit, folder):
    (texts, labels), (new, true) = (table(rows, LABELS, 30, rows).to_pydict().values() for rows in (ROWS, TEST_ROWS))
    seconds, predict = timed(lambda: fit(texts, labels, folder), 1)
    peak = peak_megabytes() / 1024
    predict(new[:10])
    predicting, predicted = timed(lambda: predict(new), 1)
    right = np.array(
        [[at < len(row) and row[at] in own for at in range(5)] for row, own in zip(predicted, true, strict=True)]
    )
    return [seconds, round(len(new) / predicting), 100 * right[:, 0].mean(), 100 * right.mean(), peak]


def many_rows(folder):
    shards, found = folder / "shards", {}
    shards.mkdir()
    for part in range(10):
        pq.write_table(table(ROWS, 100, 12, part), shards / f"part-{part}.parquet")
    for name, data in (("200,000 rows", shards / "part-0.parquet"), ("2 million rows", shards)):
        found[f"train, {name}"] = run([*POLYTAG, "train", data, "-o", folder / "model"])
    texts = pq.read_table(shards, columns=["text"])
    with pq.ParquetWriter(folder / "texts.parquet", texts.schema) as writer:
        for _ in range(5):
            writer.write_table(texts)
    seconds, peak = run([*POLYTAG, "predict", folder / "model", folder / "texts.parquet", "-o", folder / "out.parquet"])
    predictor, some = polytag.Predictor.load(folder / "model"), texts["text"][:500_000].to_pylist()
    in_process = 5 * len(texts) * timed(lambda: predictor.predict(some))[0] / len(some)
    found |= {"predict, 10 million rows": (seconds, peak), "the same in process": (in_process, "")}
    found["the same on Spark"] = on_spark(folder), ""
    return found | {"evaluate, 2 million rows": run([*POLYTAG, "evaluate", folder / "model", shards])}


def on_spark(folder):
    """Seconds for the 10 million rows, from Parquet to Parquet, once local Spark has started."""
    from pyspark.sql import SparkSession

    from polytag.spark import tag

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {"spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    with SparkSession.builder.master(f"local[{THREADS}]").config(map=settings).getOrCreate() as spark:
        tagged = tag(spark.read.parquet(str(folder / "texts.parquet")), folder / "model")
        return timed(lambda: tagged.write.parquet(str(folder / "spark")), 1)[0]


def outsized(folder):
    """Seconds and the exit status, with the address space capped at 4 GB."""
    rows, found = table(2000, 20, 12, 0).to_pylist(), {}
    odd = {
        "one 50 MB text": {"text": "word " * 10_000_000, "labels": ["t1"]},
        "one row with 5,000 labels": {"text": "a text", "labels": [f"x{at}" for at in range(5000)]},
    }
    for name, row in odd.items():
        (path := folder / "odd.jsonl").write_text("\n".join(map(json.dumps, [*rows, row])))
        command = ["prlimit", f"--as={4 << 30}", *POLYTAG, "train", path, "-o", folder / "odd"]
        seconds, done = timed(lambda: subprocess.run(command, capture_output=True), 1)  # noqa: B023
        found[name] = seconds, done.returncode
    return found


def main():
    parser, parts = arguments(__doc__, ["cooking_se"]), ["forced", "outsized", "labels", "rows"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--results", type=Path, default=Path("results"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "forced" in given.only:
            corpus = Corpus(given.data / given.sets[0])
            taggers = (
                polytag.Tagger(settings={"index": on}).fit(*corpus.train, dev=corpus.dev) for on in (False, True)
            )
            scores = [corpus.score("micro-f1", tagger.predict(corpus.test.texts)) for tagger in taggers]
            print_table("Micro-F1", ["default", "index=on"], {given.sets[0]: scores})
        if "outsized" in given.only:
            print_table("Outsized inputs", ["seconds", "status"], outsized(folder))
        if "labels" in given.only:
            fits = {"polytag": ours, "napkinXC": napkin, "Omikuji": omikuji}
            rows = {
                name: kept(given.results / f"labels-{name}.json", many_labels, fit, folder)
                for name, fit in fits.items()
            }
            print_table("Many labels, synthetic", ["train, s", "texts/s", "P@1", "P@5", "peak GB"], rows)
        if "rows" in given.only:
            print_table("Many rows, synthetic", ["seconds", "peak MB"], many_rows(folder))


if __name__ == "__main__":
    main()
