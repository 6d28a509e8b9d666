from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import skfd
from skfd import plot
from tests.helpers import BEARING, QUICK, blobs, simulated, textbook

X, y = blobs()


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


@pytest.mark.parametrize(
    "transformer", [skfd.STFTTransformer(image_size=8, flatten=True), skfd.WPDTransformer()]
)
def test_a_burst_is_drawn_at_its_time_and_frequency(transformer, ax):
    t = np.arange(12_000) / 12_000
    burst = skfd.Recording(
        np.sin(2 * np.pi * 2100 * t) * np.exp(-(((t - 0.7) / 0.02) ** 2)) + 1e-6 * t, 12_000
    )
    windows, _ = skfd.make_windows(burst, duration=0.5)
    display = plot.SpectrogramDisplay.from_estimator(transformer, windows, row=1, ax=ax)
    (left, bottom), (right, top) = display.im_.get_coordinates()[[0, -1], [0, -1]]
    row, column = (
        np.array(np.unravel_index(display.image.argmax(), display.image.shape)) + 0.5
    ) / display.image.shape
    assert left + column * (right - left) == pytest.approx(0.7, abs=0.015)
    assert bottom + row * (top - bottom) == pytest.approx(2100, abs=60)


def test_the_evidence_peaks_on_the_marked_line_and_a_name_stays_text(ax):
    display = plot.EnvelopeSpectrumDisplay.from_recording(textbook("outer", name=r"$\oops$"), ax=ax)
    assert display.ax_ is ax
    assert display.fault_frequencies["outer"] == pytest.approx(25 * BEARING.bpfo)
    assert display.frequencies[display.depths.argmax()] == pytest.approx(25 * BEARING.bpfo, abs=1)


def test_features_across_epochs_and_training_curves(ax):
    recorder = plot.FeatureRecorder(X, X + 1)
    model = skfd.WDAClassifier(callbacks=[recorder], **QUICK).fit(X, y, X + 1)
    last = plot.FeatureDisplay.from_recorder(recorder, y, epoch=5, ax=ax)
    assert_allclose(
        last.target,
        plot.FeatureDisplay.from_estimator(model, X, y, X + 1, y, ax=ax).target,
        atol=1e-4,
    )
    lines = plot.TrainingCurveDisplay.from_estimator(model, ax=ax).ax_.lines
    curves = {line.get_label(): line.get_ydata() for line in lines}
    assert curves.keys() == {"train loss", "class loss", "alignment loss"}
    assert_allclose(curves["class loss"], [epoch["class_loss"] for epoch in model.history_])


def test_a_mislabelled_recording_is_drawn_first(ax):
    windows, labels = simulated(0, n_recordings=3)
    wrong = np.where(windows["name"] == "inner-1", "normal", labels)
    model = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.MOTLClassifier(**QUICK))
    plot.SourceWeightDisplay.from_estimator(
        model.fit(windows, wrong, windows[::6], labels[::6]), windows, ax=ax
    )
    assert ax.get_yticklabels()[0].get_text() == "inner-1"


def test_the_trend_is_in_order_of_time(diagnoser, ax):
    recordings = [
        replace(textbook("outer"), time="2024-02-01"),
        replace(textbook("normal"), time="2024-01-01"),
    ]
    display = plot.FaultTrendDisplay.from_estimator(
        diagnoser, skfd.make_windows(recordings, duration=0.5)[0], ax=ax
    )
    assert_allclose(display.probabilities["outer"], [0, 1], atol=0.1)


def test_the_evidence_shows_the_measured_speed_the_lines_and_their_sidebands(ax):
    recording = replace(textbook("inner"), rpm=1750, bearing=None)
    display = plot.EnvelopeSpectrumDisplay.from_recording(recording, ax=ax)
    assert "1500 rpm (measured)" in ax.get_title()
    line = 25 * BEARING.bpfi
    assert display.lines == pytest.approx([line, 2 * line, 3 * line], rel=0.005)
    assert display.sidebands[:2] == pytest.approx([line - 25, line + 25], rel=0.005)
