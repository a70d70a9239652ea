"""Fits the tables of this family, and splits the multiples of pi."""

import mpmath as mp

from kernels.fit.remez import Function, show

LARGEST_SQUARE = float(mp.pi / 4 * 1.001) ** 2


def show_sine(name: str, largest_square: float, terms: int, precision: int) -> None:
    show(
        name,
        lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(mp.sqrt(z)),
        0,
        largest_square,
        terms,
        precision,
    )


for sin_terms, cos_terms, bits, grids in [(3, 4, 24, [11, 24, 37]), (6, 7, 53, [32, 53, 86])]:
    show_sine("sin_tail", LARGEST_SQUARE, sin_terms, bits)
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

show_sine("wide_sin_tail", float(mp.pi / 2 * 1.0005) ** 2, 4, 24)
parts = []
for _ in range(3):  # rounded down, since a negative part would turn -0 into 0
    parts.append(mp.fsub(mp.pi, sum(parts), prec=24, rounding="d"))
print("pi_parts:", ", ".join(float(part).hex() for part in parts))

for terms, bits in [(5, 24), (9, 53)]:
    show(
        "cot_tail",
        lambda z: (1 - mp.sqrt(z) * mp.cot(mp.sqrt(z))) / z,
        lambda z: z,
        0,
        LARGEST_SQUARE,
        terms,
        bits,
    )


def show_inverse(name: str, function: Function, terms: int, precision: int) -> None:
    show(
        name,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z,
        0,
        0.25,
        terms,
        precision,
    )


for terms, bits in [(5, 24), (12, 53)]:
    show_inverse("asin_tail", mp.asin, terms, bits)
    show_inverse("atan_tail", mp.atan, terms, bits)
    high = mp.fdiv(mp.pi, 4, prec=bits - 2)
    print("quarter_pi:", float(high).hex(), float(mp.fsub(mp.pi / 4, high, prec=bits)).hex())
