"""
Tune without target labels
==========================

The target is healthy. The paper's assumption that it has the source's class mix invents faults
in it, and the label-free score sees that.
"""

import pandas as pd

import skfd
from skfd.datasets import simulate_recordings

Xs, ys = skfd.make_windows(simulate_recordings(random_state=0), duration=0.5)
healthy = simulate_recordings(labels="normal", n_recordings=8, random_state=1)
(Xt, _), (X_test, _) = (
    skfd.make_windows(part, duration=0.5) for part in skfd.split_recordings(healthy, 0.6)
)

model = skfd.Pipeline(
    [("envelope", skfd.EnvelopeTransformer()), ("wda", skfd.WDAClassifier(random_state=0))]
)
grid = {"wda__target_proportions": ["source", "estimate"], "wda__alignment_weight": [1, 8]}
search = skfd.GridSearchCV(model, grid).fit(Xs, ys, X_target=Xt)
print(search.best_params_)
print(f"false alarms: {(search.predict(X_test) != 'normal').mean():.0%}")

# %%
results = pd.DataFrame(search.cv_results_).pivot(
    index="param_wda__alignment_weight",
    columns="param_wda__target_proportions",
    values="mean_test_score",
)
ax = results.plot.bar(rot=0, xlabel="alignment_weight", ylabel="cluster_agreement")
ax.legend(title="target_proportions", loc="upper right")
