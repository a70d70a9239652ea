"""Fits the tables that kernels/simd/piecewise.h evaluates."""

import math
from collections.abc import Callable

import mpmath as mp

from kernels.fit.remez import Function, braced, fit, rounded_to

PIECES, TERMS = 32, 6
Piece = list[mp.mpf]  # the centre, the function's value there, and the other coefficients


def best_centre(function: Function, low: float, high: float) -> float:
    """Of the points near the middle, the one whose value loses least by rounding."""
    near = [(low + high) / 2 + i * (high - low) / 1024 for i in range(-32, 33)]
    return min(near, key=lambda x: abs(rounded_to(24, function(x)) - function(x)))


def fit_piece(function: Function, size: Function, low: float, high: float, centre: float) -> Piece:
    """Errors count relative to `size`."""
    rest, _ = fit(
        lambda t: (function(centre + t) - function(centre)) / t,
        lambda t: t / size(centre + t),
        low - centre,
        high - centre,
        TERMS - 1,
        24,
    )
    return [centre, rounded_to(24, function(centre)), *rest]


def show_pieces(name: str, least_power: int, piece_on: Callable[[float, float], Piece]) -> None:
    """Pieces are in the order of the low bits of their index."""
    edges = [0] + [math.ldexp(1 + i % 4 / 4, i // 4 + least_power) for i in range(1, PIECES + 1)]
    pieces = [piece_on(low, high) for low, high in zip(edges, edges[1:])]
    first = (127 + least_power) * 4 % PIECES
    pieces = pieces[-first:] + pieces[:-first]
    centres, *terms = (braced(column, 24) for column in zip(*pieces))
    fields = [f"0x1p{least_power}F", centres, "{" + ", ".join(terms) + "}"]
    print(f"static const piecewise {name} = {{{', '.join(fields)}}};")


def show_odd_pieces(name: str, function: Function, adds_to_x: bool) -> None:
    def piece_on(low: float, high: float) -> Piece:
        if low == 0:
            return fit_piece(lambda x: function(x) - adds_to_x * x, function, 0, high, 0)
        level = rounded_to(24, function(low))
        if level == rounded_to(24, function(high)):
            return [(low + high) / 2, level] + [0] * (TERMS - 1)
        return fit_piece(function, function, low, high, best_centre(function, low, high))

    show_pieces(name, -4, piece_on)
