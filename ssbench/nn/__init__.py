"""Parts for the authors of neural methods. All of them can be captured in a CUDA graph."""

from ssbench.nn.affine import distort_affinely
from ssbench.nn.augmentation import Augmentation
from ssbench.nn.batch_norm import frozen_statistics, set_momentum
from ssbench.nn.classifier import Classifier
from ssbench.nn.convolution import Conv2d
from ssbench.nn.layers import FlattenMaps
from ssbench.nn.noise import add_noise
from ssbench.nn.pooling import Halve, halve, halved
from ssbench.nn.targets import Alignment, RunningMean, normalised, sharpened, weighted_cross_entropy

__all__ = [
    "Alignment",
    "Augmentation",
    "Classifier",
    "Conv2d",
    "FlattenMaps",
    "Halve",
    "RunningMean",
    "add_noise",
    "distort_affinely",
    "frozen_statistics",
    "halve",
    "halved",
    "normalised",
    "set_momentum",
    "sharpened",
    "weighted_cross_entropy",
]
