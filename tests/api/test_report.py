"""The report, in Chromium."""

import json
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from support import LEARNER, LEARNING, SWITCHED, cli, mark, need, rows, scripted

from evogate import api

MARKUP = (
    "</pre></title></svg><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>{{ 7*7 }}"
)


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium") and shutil.which("chromedriver"), "Chromium and its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def opened(browser, width=1100):
    """Gives a function from a selector to its elements' texts. The page must load nothing, and fit its window."""
    assert cli("report", "r1").exit_code == 0
    page = Path("r1.html").absolute().as_uri()
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    )
    browser.get_log("performance")
    browser.get(page)
    browser.execute_script("document.querySelectorAll('details').forEach(d => d.open = true)")
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert [own["request"]["url"] for own in requests if own["documentURL"] == page] == [page]
    assert browser.get_log("browser") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    return lambda selector: browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())", selector
    )


@pytest.mark.parametrize("method", LEARNING)
def test_the_verdict_comes_first_and_all_else_follows(finished, browser, finished_runs, method):
    texts, test = opened(browser), finished.test
    assert texts("h1") == [f"Confirmed: {test.gain * 100:+.1f} points on {test.tasks} test tasks"]
    assert texts(".interval text")[1] == f"90% interval: {test.interval[0] * 100:+.1f} to {test.interval[1] * 100:+.1f}"
    assert browser.execute_script("return document.querySelector('.tiles').getBoundingClientRect().bottom") < 400
    assert [int(title.split()[0]) for title in texts(".decision title")] == [
        e.seq for e in api.log("r1", decisions=True)
    ]
    assert sum(int(edge.split()[1][1:]) for edge in texts(".machine .strong")) == finished.transitions
    assert any(mark(method) in line for line in texts("#context .added"))
    assert len(texts(".replies .id")) == test.tasks
    assert len(texts("#view table")) == len(finished.view)
    assert texts("#cost .total td")[1] == f"{finished.calls:,}"
    assert browser.execute_script(
        "return [...document.querySelectorAll('a')].every(a => document.querySelector(a.getAttribute('href')))"
    )
    assert str(finished_runs(method).parent) not in browser.page_source
    opened(browser, width=400)


@pytest.mark.parametrize("method", ["rsea", "uce"])
def test_text_of_tasks_and_models_stays_text(method, browser, tmp_path):
    tasks = [
        row | {"input": f"{MARKUP} {row['input']}", "type": MARKUP + "x" * (n // 4 % 2)} for n, row in enumerate(rows())
    ]
    hostile = f"""
        def write(request, own=write): return own(request).replace("LESSON", json.dumps("LESSON " + {MARKUP!r})[1:-1])
        def act(request, own=act): return own(request) if number(request) % 5 else {MARKUP!r} + " " + "w" * 3000
    """
    api.evolve(method, tasks, scripted(tmp_path, LEARNER, hostile), instruction=MARKUP, gate="none")
    texts = opened(browser)
    assert (browser.title, texts("img, script")) == ("Run r1 · evogate", [])
    for part in ("#context .added", ".replies td:nth-child(2)", ".replies td:nth-child(4)", "#setup"):
        assert any(MARKUP in text for text in texts(part)), part


@pytest.mark.parametrize(("calls", "scored"), [(3, 0), (80, 2)])
def test_an_unfinished_run_has_no_verdict(calls, scored, browser, tmp_path):
    (tmp_path / "fuse").write_text(str(calls))
    with pytest.raises(api.Paused):
        api.evolve("rsea", rows(), scripted(tmp_path, LEARNER, SWITCHED))
    texts = opened(browser)
    assert (texts("h1"), len(texts(".curve g"))) == (["No verdict yet: the run is paused"], scored)


def test_the_page_names_no_folder_and_keeps_the_explanation(tmp_path):
    (folder := tmp_path / "my models").mkdir()
    for seed in range(2):
        result = api.evolve("rsea", rows(), scripted(folder, LEARNER), seed=seed, name=f"r{seed}")
    page = api.report(api.fork("r1", result.transitions).run)
    assert ("p has to reach 0.025" in page, "py:model.py:model" in page, "my models" in page) == (True, True, False)


def test_a_run_without_a_nominee_says_so(browser, tmp_path):
    api.evolve("rsea", rows(), scripted(tmp_path, "def act(request): return reply(request, not taught(request))"))
    assert opened(browser)("h1") == ["No gain: nothing beat the starting agent"]
