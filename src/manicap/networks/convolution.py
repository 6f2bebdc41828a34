"""A convolution that stays fast with very few channels."""

import torch
from torch import nn
from torch.nn.functional import conv2d, pad

_FULL_VECTOR = 16


class FoldedConv2d(nn.Conv2d):
    """The same weights and values as `nn.Conv2d`, computed with neighbouring rows folded into channels.

    Processors vectorise convolutions across channels, so a layer with one input or four outputs leaves
    most of each vector idle. Here a block of rows is one position with that many times the channels.
    """

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        if not (maps.is_cpu and torch.backends.mkldnn.enabled):  # other kernels gain nothing
            return super().forward(maps)
        height, stride, margin = self.kernel_size[0], self.stride[0], int(self.padding[0])
        fold = max(1, _FULL_VECTOR // self.out_channels)  # output rows in a block
        block = fold * stride  # input rows in a block
        span = -(-(height + block - stride) // block) * block  # input rows that an output block reads
        n_rows = (maps.shape[2] + 2 * margin - height) // stride + 1
        needed = (-(-n_rows // fold) - 1) * block + span

        shifted = [pad(self.weight, (0, 0, top, span - height - top)) for top in range(0, block, stride)]
        folded = conv2d(
            _fold(pad(maps, (0, 0, margin, needed - margin - maps.shape[2])), block),
            _fold(torch.cat(shifted), block),
            None if self.bias is None else self.bias.repeat(fold),
            stride=(1, self.stride[1]),
            padding=(0, int(self.padding[1])),
        )
        if fold == 1:
            return folded
        return folded.unflatten(1, (fold, -1)).permute(0, 2, 3, 1, 4).flatten(2, 3)[:, :, :n_rows]


def _fold(maps: torch.Tensor, block: int) -> torch.Tensor:
    """(n, channels, rows, columns) to (n, channels · block, rows / block, columns), channels last."""
    return maps.unflatten(2, (-1, block)).permute(0, 2, 4, 1, 3).flatten(3).contiguous().permute(0, 3, 1, 2)
