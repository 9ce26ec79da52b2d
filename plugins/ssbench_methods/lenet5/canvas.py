"""The input layer of both LeNets."""

from math import prod

import torch.nn.functional as F
from torch import Tensor, nn

_SIDE = 32


class Canvas(nn.Module):
    """Centres an image on at least 32×32 pixels, with background −0.1 and ink 1.175."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        rows, columns = max(0, _SIDE - height), max(0, _SIDE - width)
        self.margins = (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)
        self.s4_positions = prod(((max(_SIDE, n) - 4) // 2 - 4) // 2 for n in (height, width))
        """What two 5×5 convolutions, each with a subsampling, leave of it: 5×5 of 32×32."""

    def forward(self, images: Tensor) -> Tensor:
        return 1.275 * F.pad(images, self.margins) - 0.1
