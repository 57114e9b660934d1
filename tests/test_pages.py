"""The report and the server's page, in headless Chromium, with markup in texts and in label names."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from test_serve import KEY, serving

from polytag import OutputError, Tagger

MARKUP = "<img src=x onerror=\"document.title='hit'\"></svg></script><b>"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def marked_up(tickets):
    labels = [[name + MARKUP for name in row] for row in tickets.labels]
    texts = [f"{text} {MARKUP}" for text in tickets.texts]
    return Tagger().fit(texts[:400], labels[:400]), texts[400:], labels[400:]


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page(), []
        page.on("pageerror", errors.append)
        yield page
        assert not errors and page.locator("img").count() == 0 and page.title() != "hit"


def test_the_report_shows_the_results_sorts_and_filters_offline(page, marked_up, tmp_path):
    tagger, *rows = marked_up
    tagger.report(*rows, tmp_path / "report.html")
    results, requested = tagger.evaluate(*rows), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert requested == [page.url]
    expect(page.locator(".figure").first).to_have_text(f"{results['micro_f1']:.1%}")
    expect(page.locator(".mistake .text").first).to_contain_text(MARKUP)
    expect(page.locator(".tree circle")).to_have_count(10)
    page.get_by_role("button", name="F1").click()
    names = page.locator("#labels tbody .name:visible")
    scores = [results["per_label"][name]["f1"] for name in names.all_inner_texts()]
    assert scores == sorted(scores) and len(scores) == 10
    page.fill("#filter", "REFUND")
    expect(names).to_have_text(["refund" + MARKUP])


def test_the_servers_page_shows_labels_and_evidence(page, marked_up, tmp_path):
    marked_up[0].save(tmp_path / "m")
    with serving(tmp_path / "m", POLYTAG_API_KEY=KEY) as (client, _):
        page.goto(str(client.base_url))
        page.fill("#text", text := f"🙂 {MARKUP} I want a refund")
        expect(page.locator("#result")).to_contain_text("API key")
        page.fill("#key", KEY)
        expect(page.locator("#result .tag.for")).to_have_text(["refund" + MARKUP])
        expect(page.locator("#result .text").first).to_have_text(text)
        expect(page.locator("#result mark").last).to_have_text("refund")


def test_a_report_on_one_unlabelled_row_and_a_wrong_name(tagger, tmp_path):
    tagger.report([""], [[]], tmp_path / "a.html")
    assert "few texts" in (tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(OutputError, match=r"\.html"):
        tagger.report([""], [[]], tmp_path / "data.csv")
