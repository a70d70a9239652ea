"""Resizing, and the convolutions beyond the usual layers of a classifier."""

import ctypes as C

import torch.nn.functional as F
from torch import Tensor

from ..binding import Convolution, tn
from ..case import Case, after, family
from ..draw import Draw
from .layers import images


@family(group="images", backward=0.3)
def resize(d: Draw) -> Case:
    mode, channels = d.choice([0, 1, 1, 2]), d.choice([1, 3, d.dim(16, 256), d.dim(16, 256)])
    # Odd factors leave the nearest pixel no ties, which PyTorch's rounding would decide.
    factor = d.choice([2, 3, 1 / 3] if mode == 0 else [2, 2, 4, 1.4, 0.7, 0.5, 0.3])
    batch, height, width = d.image(d.size(16, 22) / channels / max(factor, 1) ** 2, 12)
    if mode == 0:
        height, width = height // 3 * 3, width // 3 * 3
    sides = [round(height * factor), round(width * factor)]
    name = ["nearest-exact", "bilinear", "bicubic"][mode]
    return images(
        f"{name} to {sides}",
        [d.data([batch, height, width, channels])],
        after(tn.resize2d, *map(C.c_int64, sides), mode),
        1,
        lambda x: F.interpolate(x, sides, mode=name),
    )


@family(group="images", backward=0.4)
def conv_transpose(d: Draw) -> Case:
    size, padding, extra = d.choice([(2, 0, 0), (3, 1, 1), (4, 1, 0)])
    work = d.size(22, 29) / size**2
    inputs = min(d.dim(16, 512), d.near((work / 16) ** 0.5))
    outputs = d.choice([3, d.dim(max(8, inputs / 4), max(16, inputs)), d.near(inputs / 2)])
    dims = d.image(work / inputs / max(outputs, 16), 4)
    return images(
        f"size {size} stride 2",
        [d.data(shape) for shape in ([*dims, inputs], [size, size, outputs, inputs], [outputs])],
        after(tn.conv_transpose2d, Convolution((2, 2, padding, padding, 1, 1, 1)), extra, extra),
        3,
        lambda x, w, bias: F.conv_transpose2d(x, w.permute(3, 2, 0, 1), bias, 2, padding, extra),
        (3, 0, 1, 2),
        (3, 2, 0, 1),
    )


@family(group="images", backward=0.4)
def conv1d(d: Draw) -> Case:
    taps, stride, dilation = d.choice([(3, 1, 1), (3, 2, 1), (3, 1, 8), (5, 1, 1), (9, 1, 1)])
    inputs, batch = d.dim(16, 512), d.choice([1, 1, 4])
    outputs, groups = d.choice([(d.dim(16, 512), 1)] * 3 + [(inputs, inputs)])
    work = d.size(22, 29) / taps / outputs / (16 if groups > 1 else inputs)
    length, padding = d.near(max(32, work * stride / batch)), taps // 2 * dilation
    shapes = [batch, length, inputs], [taps, inputs // groups, outputs], [outputs]

    def pytorch(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return F.conv1d(x.mT, w.permute(2, 1, 0), bias, stride, padding, dilation, groups).mT

    return Case(
        f"stride {stride} dilation {dilation} groups {groups}",
        [d.data(shape) for shape in shapes],
        after(tn.conv1d, Convolution((stride, 0, padding, 0, dilation, 0, groups))),
        pytorch,
        sources=3,
        variants={"ncl": (pytorch, [(0, 2, 1), (2, 1, 0)])},
    )


@family(group="images", backward=0.25)
def image_filter(d: Draw) -> Case:
    """Few channels: blurs, edge detectors and stencils."""
    inputs, outputs, groups = d.choice([(1, 1, 1), (1, 1, 1), (1, 2, 1), (3, 3, 3), (3, 1, 1)])
    size, stride = d.choice([3, 3, 5, 7]), d.choice([1, 1, 1, 2])
    dims = d.image(d.size(14, 21) / inputs, 28)
    shapes = [*dims, inputs], [size, size, inputs // groups, outputs], [outputs]
    return images(
        f"stride {stride} groups {groups}",
        [d.data(shape) for shape in shapes],
        after(tn.conv2d, Convolution((stride, stride, size // 2, size // 2, 1, 1, groups))),
        3,
        lambda x, w, bias: F.conv2d(x, w.permute(3, 2, 0, 1), bias, stride, size // 2, 1, groups),
        (3, 0, 1, 2),
        (3, 2, 0, 1),
    )
