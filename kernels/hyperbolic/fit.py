"""Fits the tables of tanh.float.c, tanh_pieces.h and sinh_cosh.float.c."""

import mpmath as mp

from kernels.fit.piecewise import show_odd_pieces
from kernels.fit.remez import show

for terms, bits in [(3, 24), (7, 53)]:
    show(
        "tanh_tail",
        lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / mp.tanh(mp.sqrt(z)),
        0,
        0.26**2,
        terms,
        bits,
    )
show_odd_pieces("tanh_pieces", mp.tanh, adds_to_x=False)

LARGEST_SQUARE = float(mp.ln2 / 2 * 1.001) ** 2
for terms, bits in [(3, 24), (5, 53)]:
    show(
        "sinh_tail",
        lambda z: (mp.sinh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z,
        0,
        LARGEST_SQUARE,
        terms,
        bits,
    )
for terms, bits in [(3, 24), (6, 53)]:
    show(
        "cosh_tail",
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        0,
        LARGEST_SQUARE,
        terms,
        bits,
    )
