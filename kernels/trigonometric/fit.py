"""Fits the tables of sin_cos.float.c, and splits pi / 2."""

import mpmath as mp

from kernels.fit.remez import show

LARGEST_SQUARE = float(mp.pi / 4 * 1.001) ** 2

for sin_terms, cos_terms, bits, grids in [(3, 4, 24, [11, 24, 37]), (6, 7, 53, [32, 53, 86])]:
    show(
        "sin_tail",
        lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(mp.sqrt(z)),
        0,
        LARGEST_SQUARE,
        sin_terms,
        bits,
    )
    show(
        "cos_tail",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        0,
        LARGEST_SQUARE,
        cos_terms,
        bits,
    )
    parts: list[mp.mpf] = []
    for grid in grids:
        parts.append(mp.nint((mp.pi / 2 - sum(parts)) * 2**grid) / 2**grid)
    rest = mp.pi / 2 - sum(parts)
    with mp.workprec(bits):
        parts.append(+rest)
    print("half_pi:", ", ".join(float(part).hex() for part in parts))
