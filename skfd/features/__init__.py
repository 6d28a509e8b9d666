"""Transformers from signals to features. None of them imports torch."""

from skfd.features._envelope import EnvelopeTransformer
from skfd.features._stft import STFTTransformer
from skfd.features._wavelet_features import WaveletFeatures
from skfd.features._wpd import WPDTransformer

__all__ = ["EnvelopeTransformer", "STFTTransformer", "WPDTransformer", "WaveletFeatures"]
