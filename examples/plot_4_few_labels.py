"""
A few labels, and a source that cannot be trusted
=================================================

Three of the source's recordings were filed under the wrong fault. With three labelled target
windows per class, MOTL finds them.
"""

import numpy as np

import skfd
from skfd.datasets import simulate_recordings
from skfd.plot import SourceWeightDisplay, TrainingCurveDisplay

Xs, ys = skfd.make_windows(simulate_recordings(n_recordings=5, random_state=0), duration=0.5)
ys[np.isin(Xs["name"], ["inner-0", "inner-3"])] = "outer"
ys[Xs["name"] == "outer-2"] = "normal"

earlier, later = skfd.split_recordings(simulate_recordings(n_recordings=3, random_state=5), 0.2)
Xt, yt = skfd.make_windows(earlier, duration=1)
X_test, y_test = skfd.make_windows(later, duration=0.5)

model = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.MOTLClassifier(random_state=0))
print(f"source only: {model.fit(Xs, ys).score(X_test, y_test):.0%}")
print(f"MOTL:        {model.fit(Xs, ys, X_target=Xt, y_target=yt).score(X_test, y_test):.0%}")

# %%
SourceWeightDisplay.from_estimator(model, Xs)

# %%
TrainingCurveDisplay.from_estimator(model)
