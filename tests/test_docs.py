"""The examples in the docs run as they are written, on the bundled tickets."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/evaluation.md"])
def test_commands(page, run, tickets_file, model_file):
    shutil.copy(tickets_file, "tickets.csv")
    shutil.copy(model_file, "tickets.polytag")
    lines = [line for block in examples(page, "sh") for line in block.splitlines() if line.startswith("polytag ")]
    assert lines
    for line in lines:
        outcome = run(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0 or (outcome.status == 1 and "--against" in line), (line, outcome.err)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python(page, tickets_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tickets_file, "tickets.csv")
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert "refund" in names["tagger"].predict(["charged twice, I want my money back"])[0]
