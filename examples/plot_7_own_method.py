"""
Add a method of your own
========================

Minimum class confusion (Jin et al., ECCV 2020) needs the target's logits. The class mix, the
batch statistics, searches and model files come from the base class.
"""

from itertools import permutations, product

import pandas as pd
import torch

import skfd
from skfd.adaptation import AdaptationClassifier, Alignment
from skfd.datasets import simulate_recordings


class ClassConfusion(Alignment):
    """How much probability the target's rows share between two classes."""

    temperature = 2.5  # the paper's. It softens overconfident predictions.

    def distance(self, pair):
        proba = (pair.target_logits / self.temperature).softmax(dim=1)
        entropy = torch.special.entr(proba.detach()).sum(dim=1, keepdim=True)
        confusion = (proba * (1 + torch.exp(-entropy))).T @ proba  # sure rows count for more
        confusion = confusion / confusion.sum(dim=1, keepdim=True)
        return 1 - confusion.diagonal().mean()


class MCCClassifier(AdaptationClassifier):
    """Adapt by minimum class confusion."""

    default_weight = 1.0

    def make_alignment(self, n_features, n_classes):
        return ClassConfusion()


# %%
# Three simulated machines. Each has heavy faults as a source, and light ones as a target.
def features(recordings):
    X, y = skfd.make_windows(recordings, duration=0.5)
    return skfd.EnvelopeTransformer().fit_transform(X), y


methods = {
    "source only": skfd.WDAClassifier(alignment_weight=0),
    "WDA": skfd.WDAClassifier(),
    "MCC": MCCClassifier(),
}
rows = []
for source, target in permutations([1, 2, 3], 2):
    Xs, ys = features(simulate_recordings(severity=(2, 4), random_state=source))
    light = simulate_recordings(severity=(0.6, 1), noise=0.5, random_state=target)
    (Xt, _), (X_test, y_test) = map(features, skfd.split_recordings(light, 0.6))
    for (name, model), seed in product(methods.items(), range(2)):
        model.set_params(max_epochs=10, random_state=seed).fit(Xs, ys, X_target=Xt)
        accuracy = 100 * model.score(X_test, y_test)
        rows.append({"pair": f"{source} to {target}", "method": name, "accuracy": accuracy})

table = pd.DataFrame(rows).pivot_table("accuracy", "pair", "method", margins=True, sort=False)
print(table.drop(columns="All").round(1))
