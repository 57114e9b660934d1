import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def _delimited(header, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue().encode()


def _encoded(kind, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    file = io.BytesIO()
    if kind in ("csv", "tsv"):
        return _delimited(header, rows, {"csv": ",", "tsv": "\t"}[kind])
    if kind == "titled.csv":
        return "\ufeffSpring review\r\nExported;2024-03-01\r\n\r\n".encode() + _delimited(header, rows, ";")
    if kind == "jsonl":
        return "".join(json.dumps(record) + "\n" for record in records).encode()
    if kind == "json":
        return json.dumps({"count": len(records), "results": records}, indent=1).encode()
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(records), file)
    else:
        book = openpyxl.Workbook()
        book.active.append(["Notes on how these were labelled, for whoever comes next."])
        sheet = book.create_sheet("Data")
        for row in [header, *rows]:
            sheet.append(row)
        book.save(file)
    return file.getvalue()


@pytest.fixture
def save_table(tmp_path):
    def save(kind, header, rows, name="data"):
        content = _encoded(kind.removesuffix(".gz"), header, rows)
        path = tmp_path / f"{name}.{kind}"
        path.write_bytes(gzip.compress(content) if kind.endswith(".gz") else content)
        return path

    return save


@pytest.fixture
def save_text(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save
