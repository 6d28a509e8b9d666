"""Pipelines with the settings of the two papers."""

from __future__ import annotations

from typing import Any

from skfd.adaptation import WDAClassifier
from skfd.features import STFTTransformer
from skfd.pipeline import Pipeline
from skfd.weighting import InstanceWeighter, MOTLClassifier

__all__ = ["motl_paper", "wda_paper"]

# The papers use plain Adam and cross-entropy, and an epoch is one pass.
_PLAIN_TRAINING: dict[str, Any] = {
    "optimizer": "adam",
    "weight_decay": 0.0,
    "label_smoothing": 0.0,
    "class_weight": None,
    "min_steps": 0,
}


def wda_paper(**settings: Any) -> Pipeline:
    """Return the recipe of Zhu et al., Sensors 21:4394 (2021).

    It takes windows of 438 samples at 1 kHz, ``make_windows(..., duration=0.438, fs=1000)``,
    and rejects any others. That rate removes the resonances that bearing faults ring, and the
    recipe assumes a target with the source's class mix, so use it for comparison only.

    Parameters
    ----------
    **settings
        Parameters of :class:`~skfd.WDAClassifier` to change, such as ``random_state``.

    Returns
    -------
    Pipeline
        With the steps ``"stft"`` and ``"wda"``.
    """
    classifier = WDAClassifier(
        "wda_paper",
        alignment_weight=128,  # the paper sums the costs of a batch
        target_proportions="source",
        warmup=0.0,
        target_batch_norm=False,
        max_epochs=100,
        batch_size=128,
        lr=0.003,
        lr_decay=0.98,
        **_PLAIN_TRAINING,
    )
    stft = STFTTransformer(n_fft=128, hop_length=5, scale="linear", fs=1000, n_samples=438)
    return Pipeline([("stft", stft), ("wda", classifier.set_params(**settings))])


def motl_paper(**settings: Any) -> Pipeline:
    """Return the recipe of Lee et al., Applied Sciences 11:2370 (2021).

    Spectrograms of 224×224×3 go into a ResNet-50. The paper's are colour images, but it names no
    colour map, so the grey image is repeated three times. Nor does it give the frame length or
    the number of epochs: 256 samples and 200 epochs are used. It needs a GPU to be practical.

    Parameters
    ----------
    **settings
        Parameters of :class:`~skfd.MOTLClassifier` to change, such as ``max_epochs``.

    Returns
    -------
    Pipeline
        With the steps ``"stft"`` and ``"motl"``.
    """
    classifier = MOTLClassifier(
        "resnet50",
        weighter=InstanceWeighter(kld_weight=0.5, mmd_reference="all"),
        rescale_weights=False,
        finetune="target",
        freeze="stem",
        scoring_share=1.0,
        finetune_lr=0.001,
        patience=50,
        max_epochs=200,
        batch_size=32,
        lr=0.001,
        lr_decay=1.0,
        **_PLAIN_TRAINING,
    )
    stft = STFTTransformer(n_fft=256, image_size=(224, 224, 3))
    return Pipeline([("stft", stft), ("motl", classifier.set_params(**settings))])
