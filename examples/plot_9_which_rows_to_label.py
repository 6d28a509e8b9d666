"""
Which rows to label
===================

A pump rings at other frequencies than the test rig, and shows only two of its three conditions.
Nothing in the spectrograms says which two. The model admits it, and six labels settle it.
"""

import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

import skfd
from skfd.datasets import simulate_recordings

rig = simulate_recordings(n_recordings=2, duration=3, random_state=0)
pump = simulate_recordings(labels=["normal", "inner"], n_recordings=2, duration=4, random_state=1)
Xs, ys = skfd.make_windows(rig, duration=0.2)
(Xt, yt), (X_test, y_test) = (
    skfd.make_windows(part, duration=0.2) for part in skfd.split_recordings(pump)
)

# %%
# Without labels, the model reports that it cannot vouch for its answer.
model = skfd.make_pipeline(skfd.STFTTransformer(), skfd.WDAClassifier(random_state=0))
model.fit(Xs, ys, X_target=Xt)
print(model[-1].adaptation_["summary"])
print("mix trusted:", model[-1].adaptation_["mix_trusted"])
print(f"without labels: {model.score(X_test, y_test):.0%}")

# %%
# Ask for twice as many rows as there are classes. Here the simulation's own labels stand in for
# an inspection.
rows = skfd.rows_to_label(model, Xt, 6)
y_target = np.full(len(Xt), None)
y_target[rows] = yt[rows]
for window in Xt[rows]:
    print(f"inspect {window['name']} at {window['start']:.1f} s")

# %%
# MOTL learns from those labels, and from the unlabelled rows around them.
model = skfd.make_pipeline(skfd.STFTTransformer(), skfd.MOTLClassifier(random_state=0))
model.fit(Xs, ys, X_target=Xt, y_target=y_target)
print(f"with six labels: {model.score(X_test, y_test):.0%}")
ConfusionMatrixDisplay.from_predictions(y_test, model.predict(X_test))
