"""Parts for the authors of neural methods. All of them can be captured in a CUDA graph."""

from ssbench.nn.affine import distort_affinely
from ssbench.nn.classifier import Classifier
from ssbench.nn.layers import FlattenMaps, halve, halved
from ssbench.nn.noise import add_noise

__all__ = ["Classifier", "FlattenMaps", "add_noise", "distort_affinely", "halve", "halved"]
