"""Near-minimax fits of a ratio of polynomials for all positive x.

Each round solves the linear least squares problem P - function * Q = 0, weighted by the last
round's 1 / Q (Sanathanan and Koerner) and by its errors (Lawson).
"""

import mpmath as mp

from kernels.fit.remez import Function, braced, chebyshev_grid, rounded_to

GRID_POINTS, ROUNDS = 120, 30


def show_ratio(name: str, function: Function, weight: Function, degree: int, bits: int) -> None:
    """Prints the tables of P and Q, for a function that is 1 at 0."""
    grid = [3 * t / (1 - t) for t in chebyshev_grid(0, 1, GRID_POINTS)]
    values, weights = [function(x) for x in grid], [weight(x) for x in grid]
    divisors, emphases = [(1 + x) ** degree for x in grid], [mp.mpf(1)] * GRID_POINTS
    candidates = []
    for _ in range(ROUNDS):
        scales = [w * mp.sqrt(e) / q for w, e, q in zip(weights, emphases, divisors)]
        system = [
            [s * factor * x**k for factor in (1, -y) for k in range(1, degree + 1)]
            for x, y, s in zip(grid, values, scales)
        ]
        targets = [s * (y - 1) for y, s in zip(values, scales)]
        solution = list(mp.qr_solve(mp.matrix(system), mp.matrix(targets))[0])
        exact = [1, *solution[:degree]], [1, *solution[degree:]]
        rounded = [[rounded_to(bits, mp.mpf(c)) for c in side] for side in exact]
        errors, rounded_errors = (
            [
                w * abs(mp.polyval(top[::-1], x) / mp.polyval(bottom[::-1], x) - y)
                for x, y, w in zip(grid, values, weights)
            ]
            for top, bottom in (exact, rounded)
        )
        candidates.append((max(rounded_errors), rounded))
        divisors = [mp.polyval(exact[1][::-1], x) for x in grid]
        emphases = [e * error / max(errors) for e, error in zip(emphases, errors)]
    worst, (top, bottom) = min(candidates)
    print(f"static const lane {name}_top[] = {braced(top, bits)};")
    power = float(mp.log(worst, 2))
    print(f"static const lane {name}_bottom[] = {braced(bottom, bits)}; /* 2^{power:.1f} */")
