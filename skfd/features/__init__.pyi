from ._envelope import EnvelopeTransformer as EnvelopeTransformer
from ._envelope import mean_envelope_spectrum as mean_envelope_spectrum
from ._image import ImageTransformer as ImageTransformer
from ._stft import STFTTransformer as STFTTransformer
from ._wavelet_features import WaveletFeatures as WaveletFeatures
from ._wpd import WPDTransformer as WPDTransformer
