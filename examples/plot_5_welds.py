"""
Welds: plain arrays, one event per row
======================================

The MOTL paper's own case has no shaft and no bearing. Here a weld is a decaying burst, a poor
weld rings for less long, and another steel rings at another pitch. Each row is a separate event,
so no two rows share a sample.
"""

import matplotlib.pyplot as plt
import numpy as np

import skfd
from skfd.plot import SpectrogramDisplay

FS = 12_800
rng = np.random.default_rng(0)


def welds(count: int, pitch: float) -> tuple[np.ndarray, np.ndarray]:
    """Return ``count`` toy welds and their quality."""
    quality = np.resize(["good", "small nugget"], count)
    time = np.maximum(np.arange(4096) / FS - rng.uniform(0.02, 0.05, (count, 1)), 0)
    decay = np.where(quality == "good", 15, 45)[:, None] * rng.uniform(0.8, 1.2, (count, 1))
    ringing = np.sin(2 * np.pi * pitch * rng.uniform(0.98, 1.02, (count, 1)) * time)
    return ringing * np.exp(-decay * time) + 0.05 * rng.normal(size=time.shape), quality


Xs, ys = welds(300, pitch=1500)
Xt, yt = welds(10, pitch=2400)
X_test, y_test = welds(200, pitch=2400)

model = skfd.make_pipeline(skfd.STFTTransformer(fs=FS), skfd.MOTLClassifier(random_state=0))
print(f"source only: {model.fit(Xs, ys).score(X_test, y_test):.0%}")
print(f"MOTL:        {model.fit(Xs, ys, X_target=Xt, y_target=yt).score(X_test, y_test):.0%}")

# %%
# One weld as a spectrogram, and as wavelet packets.
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
SpectrogramDisplay.from_estimator(model[0], Xt, ax=left)
SpectrogramDisplay.from_estimator(skfd.WPDTransformer(fs=FS), Xt, ax=right)
