"""Pictures, as displays in the style of scikit-learn. Each takes ``ax=``."""

from skfd.plot._envelope import EnvelopeSpectrumDisplay
from skfd.plot._features import FeatureDisplay, FeatureRecorder
from skfd.plot._monitoring import EnvelopeWaterfallDisplay, IndicatorTrendDisplay
from skfd.plot._spectrogram import SpectrogramDisplay
from skfd.plot._training import SourceWeightDisplay, TrainingCurveDisplay
from skfd.plot._trend import FaultTrendDisplay

__all__ = [
    "EnvelopeSpectrumDisplay",
    "EnvelopeWaterfallDisplay",
    "FaultTrendDisplay",
    "FeatureDisplay",
    "FeatureRecorder",
    "IndicatorTrendDisplay",
    "SourceWeightDisplay",
    "SpectrogramDisplay",
    "TrainingCurveDisplay",
]
