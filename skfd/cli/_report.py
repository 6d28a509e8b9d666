"""The report: one HTML file, with its pictures inside."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import jinja2
import pandas as pd
from joblib import delayed
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import skfd
from skfd.cli._tables import cell, explanation, overview, place
from skfd.evidence import Evidence
from skfd.plot import EnvelopeSpectrumDisplay, FaultTrendDisplay, IndicatorTrendDisplay
from skfd.routes import Route, in_parallel, point_of, rows_by_point

_INCHES, _DPI = (5.6, 3.5), 130  # small enough that its text can still be read on a phone
_FILES_PER_MACHINE = 10  # its pictures take as long as analysing this many files
_TITLE = 62  # characters fit above a picture
_LISTED = 12  # of a machine's files


def report(route: Route, n_jobs: int | None) -> str:
    """Return the page."""
    rows, files = route.points, rows_by_point(route.entries)
    points = [point_of(route.entries[row]) for row in rows.index]
    calls = (
        delayed(_pictures)(route.trends.get(point), route.evidence.get(row), channel)
        for point, (row, channel) in zip(points, rows["channel"].items(), strict=True)
    )
    # Matplotlib is not safe in threads, so a few machines are drawn one after the other.
    pictures = in_parallel(calls, _FILES_PER_MACHINE * len(rows), n_jobs, threads=False)
    sections = [
        {"row": row, "pictures": own, "n_files": len(files[point]),
         "files": route.table.loc[files[point][-_LISTED:]].to_dict("records")}
        for point, row, own in zip(points, rows.to_dict("records"), pictures, strict=True)
    ]  # fmt: skip
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skfd.cli", "."), autoescape=True, trim_blocks=True,
        lstrip_blocks=True, undefined=jinja2.StrictUndefined,
    )  # fmt: skip
    return environment.get_template("report.html").render(
        sections=sections, unread=route.unread.to_dict("records"), overview=overview(route),
        cell=cell, place=place, explanation=explanation, version=skfd.__version__,
        now=f"{datetime.now():%Y-%m-%d %H:%M}",
    )  # fmt: skip


def _pictures(
    trend: Callable[[], Any] | None, evidence: Evidence | None, channel: Any
) -> dict[str, str]:
    """Return one machine's pictures by their captions. One that cannot be drawn is left out."""
    drawings = {
        "Trend": partial(_draw_trend, trend),
        "Evidence": partial(_draw_evidence, evidence, channel),
    }
    pictures = {}
    for caption, draw in drawings.items():
        figure, png = Figure(_INCHES, _DPI, layout="constrained"), io.BytesIO()
        try:
            draw(ax := figure.subplots())
        except (ValueError, OSError, MemoryError):  # such as no speed, which the row says
            continue
        ax.set_title(ax.get_title()[-_TITLE:], fontsize="medium")
        with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
            figure.savefig(png, format="png")
        pictures[caption] = base64.b64encode(png.getvalue()).decode()
    return pictures


def _draw_trend(trend: Callable[[], Any] | None, ax: Axes) -> None:
    if trend is None:
        raise ValueError("One file has no trend.")
    if isinstance(tables := trend(), pd.DataFrame):
        FaultTrendDisplay(tables).plot(ax)
    else:
        IndicatorTrendDisplay.from_tables(*tables, ax=ax)
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=4, frameon=False, fontsize="small",
        columnspacing=1,
    )  # fmt: skip


def _draw_evidence(evidence: Evidence | None, channel: Any, ax: Axes) -> None:
    if evidence is None:
        raise ValueError("The file gave no evidence.")
    EnvelopeSpectrumDisplay.from_evidence(evidence, channel=channel, ax=ax)
