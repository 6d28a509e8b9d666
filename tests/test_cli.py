"""The skfd command, its files and its report."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from skfd.cli import main
from tests.helpers import ROOT, save_recording, textbook

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
MARKUP = '=1+1 <img src=x onerror="document.title=7"> $\\frac{ ' + "w" * 80


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for month, label in enumerate(["normal"] * 3 + ["outer"], 1):
        save_recording(tmp_path / f"pump1/2026-0{month}-01.csv", textbook(label, seed=month))
        save_recording(tmp_path / f"fan/2026-0{month}-01.npz", textbook("normal", seed=month))
    paths = [f"{name}/{file}" for name in ("fan", "pump1") for file in sorted(os.listdir(name))]
    machines = ["fan"] * 4 + [MARKUP] * 4
    route = pd.DataFrame({"path": [*paths, "<b>.csv"], "machine": [*machines, "mill"], "rpm": 1500})
    route.to_csv("route.csv", index=False)


@pytest.mark.parametrize("command", ["diagnose", "monitor"])
@pytest.mark.parametrize(
    ("files", "status"),
    [("fan", 0), ("pump1", 1), ("fan gone.csv", 2), ("pump1 gone.csv", 3), ("no*.csv", 2)],
)
def test_the_exit_status(command, files, status, capsys):
    assert main([command, *files.split(), "--rpm", "1500"]) == status
    printed = capsys.readouterr()
    assert ("outer race" in printed.out, bool(printed.err)) == (status % 2 == 1, status >= 2)


def test_an_alert_stands_while_the_sensor_is_dead(tmp_path):
    save_recording(tmp_path / "pump1/2026-05-01.csv", textbook("normal"), gain=0)
    assert main(["monitor", "pump1", "--rpm", "1500"]) & 1


def test_advice_names_options(capsys):
    assert main(["diagnose", "fan"]) == 2
    assert "Pass --rpm (the nameplate's will do), or --pulses-per-rev if" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--csv", "--html"])
@pytest.mark.parametrize(
    "path", ["route.csv", "fan/2026-01-01.npz", "pump1/2026-01-01.csv", "no/a", "log.csv", "a.html"]
)
def test_no_other_file_is_written_over(option, path, tmp_path):
    (tmp_path / "log.csv").write_text("name,machine,status,error,path\n")
    (tmp_path / "a.html").write_text("<!doctype html><title>Machine condition</title>")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main(["diagnose", "--rpm", "1500", option, path, "fan"]) == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_results_in_the_folder_are_not_taken_for_recordings():
    for _ in range(2):
        assert main(["monitor", "fan", "--csv", "fan/status.csv", "--html", "fan/r.html"]) == 0


@pytest.mark.skipif(os.name != "posix", reason="permission bits are POSIX's")
def test_a_replaced_result_stays_private(tmp_path):
    (status := tmp_path / "status.csv").touch(0o600)
    main(["monitor", "fan", "--csv", "status.csv"])
    assert (len(pd.read_csv(status)), status.stat().st_mode & 0o777) == (4, 0o600)


def test_text_stays_text_in_the_spreadsheet():
    main(["monitor", "route.csv", "--csv", "status.csv"])
    table = pd.read_csv("status.csv")
    assert table["machine"][7] == f"'{MARKUP}"
    assert table["rise_db"][7] > 6 and "No such file" in table["error"][8]


def test_the_command_needs_no_torch():
    code = "from skfd.cli import main; import sys; main(['diagnose', 'route.csv', '--html', 'r'])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_the_demo(tmp_path):
    script = [sys.executable, ROOT / "examples/plant_report.py"]
    printed = subprocess.check_output(script, encoding="utf-8")
    assert "1 danger, 1 alert, 2 ok" in printed and str(tmp_path / "demo/report.html") in printed


@pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium")
@pytest.mark.parametrize("command", ["diagnose", "monitor"])
def test_the_report_in_a_browser(command, tmp_path):
    main([command, "route.csv", "--html", "report.html"])
    url, requests = (tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=offline).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        assert page.locator("#machines a").all_inner_texts() == [MARKUP, "mill", "fan"]
        assert "outer race" in page.inner_text("#machine-1 .action")
        assert "<b>.csv" in page.inner_text("#unread")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.pdf().startswith(b"%PDF")
    assert [request for request in requests if not request.startswith("data:")] == [url]
