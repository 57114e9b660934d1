"""On real local Spark, bound to loopback."""

import shutil
import sys

import pytest

from polytag import DataError

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "ui.enabled": "false"}
    settings |= {
        "sql.execution.arrow.maxRecordsPerBatch": "50",
        "sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.master("local[2]").config(map={f"spark.{k}": v for k, v in settings.items()})
        with builder.getOrCreate() as session:
            yield session


def test_it_agrees_with_the_library_and_notices_a_new_model(spark, tagger, tickets, tmp_path):
    from polytag.spark import tag

    texts = [*tickets.texts, None, "", "荷物 🙂"]
    frame = spark.createDataFrame(list(enumerate(texts)), "id int, `the.body` string")
    for model in (tagger, tagger.tune(rules={"min_labels": 2})):
        model.save(tmp_path / "m")
        rows = sorted(tag(frame, tmp_path / "m", "the.body", confidence=True).collect())
        assert [row.predicted_labels for row in rows] == model.predict(texts)
        assert [row.confidence for row in rows] == pytest.approx(model.predict_confidence(texts))
    with pytest.raises(DataError, match="Choose from"):
        tag(frame, tmp_path / "m")
