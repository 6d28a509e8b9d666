"""
Watch the features align
========================

WDA pulls the target's features onto the source's. The target's labels only colour the pictures.
"""

import matplotlib.pyplot as plt

import skfd
from skfd.datasets import simulate_recordings
from skfd.plot import FeatureDisplay, FeatureRecorder, TrainingCurveDisplay

rig = simulate_recordings(severity=(2, 4), random_state=0)
pump = simulate_recordings(severity=(0.6, 1), noise=0.5, random_state=1)
Xs, ys = skfd.make_windows(rig, duration=0.5)
(Xt, yt), (X_test, y_test) = (
    skfd.make_windows(part, duration=0.5) for part in skfd.split_recordings(pump, 0.6)
)

# %%
# Before and after, on windows that the model has not seen.
model = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.WDAClassifier(random_state=0))
_, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
for ax, title, target in zip(axes, ["Source only", "Adapted"], [None, Xt], strict=True):
    model.fit(Xs, ys, X_target=target)
    FeatureDisplay.from_estimator(model, Xs, ys, X_test, y_test, title=title, ax=ax)

# %%
# Across epochs. The first six train on the source alone.
recorder = FeatureRecorder(model[0].transform(Xs), model[0].transform(Xt))
model.set_params(wdaclassifier__callbacks=[recorder]).fit(Xs, ys, X_target=Xt)
_, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for ax, epoch in zip(axes, [6, 7, 20], strict=True):
    FeatureDisplay.from_recorder(recorder, ys, yt, epoch=epoch, ax=ax)

# %%
TrainingCurveDisplay.from_estimator(model)
