from ._base import SignalTransformer as SignalTransformer
from ._envelope import EnvelopeTransformer as EnvelopeTransformer
from ._facts import Facts as Facts
from ._facts import stated_facts as stated_facts
from ._image import ImageTransformer as ImageTransformer
from ._stft import STFTTransformer as STFTTransformer
from ._wavelet_features import WaveletFeatures as WaveletFeatures
from ._wpd import WPDTransformer as WPDTransformer
