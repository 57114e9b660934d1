"""The examples in the docs run as they are written, on the bundled tickets."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/commands.md", "docs/evaluation.md", "docs/improving.md", "docs/from-fasttext.md"]
)
def test_commands(page, run, tickets, tickets_file, model_file):
    shutil.copy(tickets_file, "tickets.csv")
    shutil.copy(model_file, "tickets.polytag")
    Path("new.csv").write_text("text\nWhere is my parcel?\nThe app froze\n")
    rows = zip(tickets.texts, tickets.labels, strict=True)
    lines = [" ".join([*(f"__label__{name}" for name in names), *text.split()]) for text, names in rows]
    for name in ("train.txt", "test.txt"):
        Path(name).write_text("\n".join(lines), "utf-8")
    lines = [line for block in examples(page, "sh") for line in block.splitlines() if line.startswith("polytag ")]
    assert lines
    for line in lines:
        outcome = run(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0 or (outcome.status == 1 and "--against" in line), (line, outcome.err)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/from-scikit-learn.md"])
def test_python(page, tickets_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tickets_file, "tickets.csv")
    names = {}
    exec("\n".join(examples(page, "python")), names)
    assert "refund" in names["tagger"].predict(["charged twice, I want my money back"])[0]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings], (
                page.name,
                anchor,
            )
