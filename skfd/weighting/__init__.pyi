from ._classifier import InstanceWeightedClassifier as InstanceWeightedClassifier
from ._motl import MOTLClassifier as MOTLClassifier
from ._weighter import InstanceWeighter as InstanceWeighter
