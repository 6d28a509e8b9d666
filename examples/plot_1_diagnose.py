"""
Diagnose a machine that has no labels
=====================================

A test rig with heavy, labelled faults is the source. The target is another machine with light
damage. A model of the rig alone misses those faults, and adaptation finds them.
"""

import skfd
from skfd.datasets import simulate_recordings
from skfd.plot import EnvelopeSpectrumDisplay

rig = simulate_recordings(severity=(2, 4), machine="rig", random_state=0)
pump = simulate_recordings(severity=(0.6, 1), noise=0.5, machine="pump", random_state=1)
earlier, later = skfd.split_recordings(pump, 0.6)  # cut in time, so that nothing leaks

Xs, ys = skfd.make_windows(rig, duration=0.5)
Xt, _ = skfd.make_windows(earlier, duration=0.5)
X_test, y_test = skfd.make_windows(later, duration=0.5)

# %%
# The plain pipeline, without and with the target's unlabelled windows.
model = skfd.make_pipeline(skfd.EnvelopeTransformer(), skfd.WDAClassifier(random_state=0))
print(f"source only: {model.fit(Xs, ys).score(X_test, y_test):.0%}")
print(f"adapted:     {model.fit(Xs, ys, X_target=Xt).score(X_test, y_test):.0%}")

# %%
# The recommended estimator, and one verdict per recording.
diagnoser = skfd.BearingDiagnoser().fit(Xs, ys, X_target=Xt)
print(f"diagnoser:   {diagnoser.score(X_test, y_test):.0%}")
verdicts = skfd.diagnose(diagnoser, X_test)
print(verdicts[["name", "fault", "probability", "rpm", "order", "rms", "kurtosis"]].round(2))

# %%
# The evidence: lines at the outer race's frequency and its harmonics.
EnvelopeSpectrumDisplay.from_recording(pump[-1])
