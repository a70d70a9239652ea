"""Minimax polynomial fits for the kernels, by Remez exchange in mpmath.

A family's fit.py calls `show` for each table; run it as `python3 -m kernels.<family>.fit`.
"""

from collections.abc import Callable, Iterable, Sequence

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
GRID_POINTS = 1500


def _alternating_peaks(errors: Sequence[mp.mpf], count: int) -> list[int]:
    """The index of the largest error in each run of one sign, trimmed at the ends to `count`."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def fit(
    function: Function, weight: Function, low: float, high: float, terms: int, bits: int
) -> tuple[list[mp.mpf], mp.mpf]:
    """Coefficients of `bits` bits with the least |weight * (polynomial - function)|, and that."""
    grid = chebyshev_grid(low, high, GRID_POINTS)
    values, weights = [function(x) for x in grid], [abs(weight(x)) for x in grid]

    def errors(coefficients: list[mp.mpf]) -> list[mp.mpf]:
        highest_first = coefficients[::-1]
        return [w * (mp.polyval(highest_first, x) - y) for x, y, w in zip(grid, values, weights)]

    best: list[mp.mpf] = []
    worst = mp.inf
    nodes = [int((i + 0.4) / (terms + 1) * GRID_POINTS) for i in range(terms + 1)]
    for _ in range(12):
        system = [
            [grid[i] ** k for k in range(terms)] + [(-1) ** row / weights[i]]
            for row, i in enumerate(nodes)
        ]
        exact = list(mp.lu_solve(mp.matrix(system), mp.matrix([values[i] for i in nodes])))[:terms]
        rounded = [rounded_to(bits, c) for c in exact]
        error = mp.norm(errors(rounded), mp.inf)
        if error < worst:
            best, worst = rounded, error
        peaks = _alternating_peaks(errors(exact), terms + 1)
        if peaks == nodes or len(peaks) <= terms:
            break
        nodes = peaks
    return best, worst


def chebyshev_grid(low: float, high: float, points: int) -> list[mp.mpf]:
    """It omits both ends, so a function may be 0/0 there."""
    angles = [mp.pi * (i + 0.5) / points for i in range(points)]
    return [(mp.mpf(low) + high) / 2 - (mp.mpf(high) - low) / 2 * mp.cos(a) for a in angles]


def rounded_to(bits: int, x: mp.mpf) -> mp.mpf:
    with mp.workprec(bits):
        return +x


def braced(values: Iterable[mp.mpf], bits: int = 53) -> str:
    """A C initializer."""
    suffix = "F" if bits == 24 else ""
    parts = (float(value).hex().split("p") for value in values)
    return "{" + ", ".join(f"{m.rstrip('0').rstrip('.')}p{e}{suffix}" for m, e in parts) + "}"


def show(
    name: str, function: Function, weight: Function, low: float, high: float, terms: int, bits: int
) -> None:
    """Prints the fit as a C table, for f32 (24 bits) or f64 (53)."""
    coefficients, error = fit(function, weight, low, high, terms, bits)
    power = float(mp.log(error, 2))
    print(f"static const lane {name}[] = {braced(coefficients, bits)}; /* 2^{power:.1f} */")
