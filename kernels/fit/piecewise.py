"""Fits the tables that kernels/simd/piecewise.h evaluates."""

import math

import mpmath as mp

from kernels.fit.remez import Function, braced, fit

PIECES, TERMS = 32, 6
FIRST_INDEX = (127 - 4) * 4 % PIECES  # of the piece at 1/16, by its bits


def _edge(piece: int) -> float:
    return math.ldexp(1 + piece % 4 / 4, piece // 4 - 4)


def _piece(function: Function, piece: int, adds_to_x: bool) -> list[mp.mpf]:
    """The centre, the function's value there, and the other coefficients."""
    low, high = _edge(piece) if piece else 0, _edge(piece + 1)
    middle = (low + high) / 2 if piece else 0

    def rounded(x: mp.mpf) -> mp.mpf:
        with mp.workprec(24):
            return +x

    if rounded(function(low)) == rounded(function(high)):
        return [middle, rounded(function(low))] + [0] * (TERMS - 1)
    # Of the centres near the middle, the one whose value loses least by rounding.
    near = [middle + i * (high - low) / 1024 for i in range(-32, 33)] if piece else [0]
    centre = min(near, key=lambda x: abs(rounded(function(x)) - function(x)))
    rest, _ = fit(
        lambda t: (function(centre + t) - function(centre)) / t - (adds_to_x and piece == 0),
        lambda t: t / function(centre + t),
        low - centre,
        high - centre,
        TERMS - 1,
        24,
    )
    return [centre, rounded(function(centre))] + rest


def show_pieces(name: str, function: Function, adds_to_x: bool) -> None:
    pieces = [_piece(function, (i - FIRST_INDEX) % PIECES, adds_to_x) for i in range(PIECES)]
    centres, *terms = (braced(column, 24) for column in zip(*pieces))
    fields = [centres, "{" + ", ".join(terms) + "}", str(adds_to_x).lower()]
    print(f"static const piecewise {name} = {{{', '.join(fields)}}};")
