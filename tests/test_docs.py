"""The code in the README and the manual runs, also from an installed package."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers import ROOT, needs_data, save_recording, textbook


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(code):
    names = {}
    exec(code, names)
    return names


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_readme_runs_from_an_installed_package(origin, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation", "--no-index"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, ROOT], check=True)
        package = next(tmp_path.glob("*.whl"))
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    subprocess.run([*pip, "install", *alone, "--target", tmp_path / "site", package], check=True)
    assert (tmp_path / "site/skfd/py.typed").exists()
    assert (tmp_path / "site/skfd/datasets/registry/cwru.csv").exists()

    code = blocks("README.md")[0] + "import skfd; print(skfd.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert str(tmp_path / "site") in printed
    source_only, adapted = map(float, re.findall(r": ([\d.]+)\n", printed))
    assert source_only < 0.8 and adapted > 0.9

    save_recording(tmp_path / "pump1/a.csv", textbook("outer"))
    command = [tmp_path / "site/bin/skfd", "diagnose", "pump1/", "--rpm=1480", "--html=report.html"]
    assert subprocess.run(command, cwd=tmp_path, env=environment).returncode == 1
    assert "outer race" in (tmp_path / "report.html").read_text("utf-8")


@needs_data
def test_the_readmes_real_data_job():
    names = run(
        blocks("README.md")[1]
        .replace('"mfs"', '"mfs", download_if_missing=False')
        .replace('"]),', '"], download_if_missing=False),')
    )
    assert names["model"].score(names["Xt"], names["_"]) > 0.95


@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("getting-started", "(verdicts['fault'] == [r.label for r in pump]).mean()"),
        ("verdicts", "(verdicts['fault'] == [r.label for r in pump]).mean()"),
        ("monitoring", "table['status'].iloc[0] == 'ok' and table['fault'].iloc[-1] == 'outer'"),
        ("tuning", "search.score(Xt, yt)"),
        ("skorch", "model.score(Xt, yt)"),
        ("splits", "scores.mean()"),
        ("scikit-learn", "min(stock.score(Xt, yt), calibrated.score(Xt, yt))"),
    ],
)
def test_the_manuals_code(page, result):
    assert eval(result, run("".join(blocks(f"docs/{page}.md")))) > 0.9


def test_a_folder_of_csv_files_becomes_verdicts_in_ten_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["normal", "inner", "outer"]
    for label in labels:
        # At this gain the shaft shakes at about 2 mm/s, as a sound one does.
        table = np.c_[np.arange(24_000) / 12_000, 0.04 * textbook(label).signal]
        np.savetxt(f"{label}.csv", table, delimiter=",", header="time,g")
    (tmp_path / "files.csv").write_text("path,rpm\n" + "".join(f"{c}.csv,1500\n" for c in labels))
    (code,) = blocks("docs/own-data.md")
    assert len(code.splitlines()) <= 10
    assert run(code)["verdicts"]["fault"].tolist() == labels
    assert (tmp_path / "evidence.png").stat().st_size > 10_000
