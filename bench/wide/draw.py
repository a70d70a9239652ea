"""Drawing sizes, shapes, layouts and values from a seed."""

import math
import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .dtypes import f32, f64


def relaid(x: Tensor, order: Sequence[int]) -> Tensor:
    """The same values, with the axes lying in memory in this order."""
    return torch.empty_permuted(x.shape, list(order), dtype=x.dtype).copy_(x)


class Draw(random.Random):
    """One case's choices."""

    def __init__(self, seed: int, family: str, index: int, backward_share: float) -> None:
        super().__init__(f"{seed}/{family}/{index}")
        torch.manual_seed(self.getrandbits(32))
        self.nice, self.backward = index % 2 == 0, self.random() < backward_share
        # Steps of the golden ratio spread a family's cases evenly over its range of sizes.
        self.place = (random.Random(f"{seed}/{family}").random() + index * 0.6180339887) % 1

    def size(self, low: int = 15, high: int = 24) -> float:
        """From 2^low to 2^high, or a narrower range under the fixed cost of a backward pass."""
        low, high = (low + 2, high - 1) if self.backward else (low, high)
        return float(2 ** (low + self.place * (high - low)))

    def near(self, size: float) -> int:
        """A power of two or three times one, or else an odd number."""
        unit = 2 ** max(0, int(math.log2(max(size, 1))) - 1)
        return max(1, round(size / unit) * unit) if self.nice else int(size) | 1

    def dim(self, low: float, high: float) -> int:
        return self.near(low * (max(low, high) / low) ** self.random())

    def shape(self, size: float, rank: int = 0) -> list[int]:
        """About `size` elements. One last axis in eight is very short."""
        rank, dims = rank or self.choice([2, 2, 3, 4]), []
        if rank > 1:
            dims = [
                self.dim(2, 8)
                if self.random() < 1 / 8
                else self.dim(16, min(8192, size / 4 ** (rank - 1)))
            ]
        for left in range(rank - 2, 0, -1):
            dims.insert(0, self.dim(2, min(512, size / math.prod(dims) / 2**left)))
        return [self.near(size / math.prod(dims)), *dims]

    def image(self, pixels: float, least: int = 7) -> list[int]:
        side = self.dim(least, min(256, pixels**0.5))
        side = (
            min((7, 14, 28, 32, 56, 64, 112, 224), key=lambda s: abs(s - side))
            if self.nice
            else side
        )
        return [self.near(min(128, pixels / side**2)), side, side]

    def data(
        self, dims: Sequence[int], dtype: torch.dtype = f32, low: float = -3, high: float = 3
    ) -> Tensor:
        if dtype.is_complex:
            return torch.view_as_complex(self.data([*dims, 2], dtype.to_real(), low, high))
        if dtype.is_floating_point:
            return (
                torch.empty(dims, dtype=f64 if dtype == f64 else f32).uniform_(low, high).to(dtype)
            )
        return torch.randint(int(low * 30), int(high * 30), dims, dtype=dtype)

    def view(self, dims: Sequence[int], dtype: torch.dtype, low: float = -3) -> Tensor:
        """Contiguous four times in five; otherwise transposed, or sliced along the last axis."""
        (*outer, last), luck = dims, self.random()
        if luck < 0.1 and outer:
            return self.data([*outer[:-1], last, outer[-1]], dtype, low).mT
        if luck > 0.9:
            return self.data([*outer, 2 * last], dtype, low)[
                ..., self.choice([np.s_[:last], np.s_[last:], np.s_[::2]])
            ]
        return self.data(dims, dtype, low)

    def pair(self, dtype: torch.dtype, high: int = 24, low: float = -3) -> list[Tensor]:
        """Operands of one shape, or with the second broadcast as a row, a column or a scalar."""
        dims = self.shape(self.size(high=high))
        other = self.choice([dims, dims, dims, dims[-1:], [*dims[:-1], 1], [1]])
        return [
            self.view(dims, dtype, low),
            self.view(dims, dtype) if other is dims else self.data(other, dtype),
        ]
