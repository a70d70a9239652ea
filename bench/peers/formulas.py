"""Times the programs of bench/formulas in jit-compiled JAX, and prints a row for each: its name,
"jax", the threads, the least nanoseconds, and a checksum. A program that can be written in two
ways has two rows, of which the faster counts.
"""

import argparse
import ctypes
import os
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--only", default=".", metavar="REGEX", help="the workloads to time")
parser.add_argument("--seconds", type=float, default=1, help="to repeat each workload for")
options = parser.parse_args()

# XLA sizes its pool by the affinity mask.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
os.environ["JAX_PLATFORMS"] = "cpu"
if options.threads == 1:
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
# Have malloc keep freed memory, as Tenon does. A second arena would map its large blocks afresh.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
for setting in (M_TRIM_THRESHOLD, -1), (M_MMAP_MAX, 0), (M_ARENA_MAX, 1):
    ctypes.CDLL(None).mallopt(*setting)

import jax  # noqa: E402  (after the thread settings)
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax import lax  # noqa: E402

jax.config.update("jax_cpu_enable_async_dispatch", False)

Array = Any
Layers = list[tuple[Array, Array]]
Program = tuple[Callable[..., Any], list[Any]]  # a function and its arguments


def hashed(seed: int, shape: tuple[int, ...], low: float, high: float) -> Array:
    h = np.arange(np.prod(shape), dtype=np.uint32) * np.uint32(2654435761) + np.uint32(seed * 40503)
    h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
    h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
    unit = ((h ^ h >> 16) >> 8).astype(np.float32).reshape(shape) / 2**24
    return jnp.asarray(np.float32(low) + (np.float32(high) - np.float32(low)) * unit)


def stencil(by_padding: bool) -> Program:
    def step(_: int, u: Array) -> Array:
        centre = u[1:-1, 1:-1]
        change = 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)
        return u + jnp.pad(change, 1) if by_padding else u.at[1:-1, 1:-1].set(centre + change)

    return lambda u: lax.fori_loop(0, 100, step, u), [hashed(1, (1024, 1024), 0, 1)]


def nbody(by_coordinate: bool) -> Program:
    def pull(squared_distances: Array, masses: Array) -> Array:
        inverse = lax.rsqrt(squared_distances + 0.01)
        return inverse * inverse * inverse * masses

    def together(p: Array, masses: Array) -> Array:
        d = p[None] - p[:, None]
        return (d * pull((d * d).sum(2), masses)[:, :, None]).sum(1)

    def apart(p: Array, masses: Array) -> Array:
        d = [c[None] - c[:, None] for c in p.T]
        weight = pull(d[0] ** 2 + d[1] ** 2 + d[2] ** 2, masses)
        return jnp.stack([(c * weight).sum(1) for c in d])

    bodies = [hashed(2, (1000, 3), -1, 1), hashed(3, (1000,), 0.5, 1.5)]
    return apart if by_coordinate else together, bodies


def black_scholes(with_gradients: bool) -> Program:
    def cdf(x: Array) -> Array:
        return 0.5 * (1 + lax.erf(x * 0.7071067811865476))

    def price(spot: Array, strike: Array, years: Array, rate: Array, volatility: Array) -> Array:
        spread = volatility * jnp.sqrt(years)
        d1 = (jnp.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
        return spot * cdf(d1) - strike * jnp.exp(-(rate * years)) * cdf(d1 - spread)

    def price_and_greeks(*terms: Array) -> Any:
        value, back = jax.vjp(price, *terms)
        return value, back(jnp.ones_like(value))

    bounds = [(80, 120), (80, 120), (0.25, 2), (0.01, 0.05), (0.1, 0.5)]
    calls = [hashed(4 + i, (1 << 20,), low, high) for i, (low, high) in enumerate(bounds)]
    if with_gradients:
        return price_and_greeks, calls
    return price, calls


def kmeans() -> Program:
    def step(x: Array, centres: Array) -> Array:
        nearest = ((x[:, None] - centres) ** 2).sum(2).argmin(1)
        counts = jax.ops.segment_sum(jnp.ones(len(x)), nearest, 32)
        return jax.ops.segment_sum(x, nearest, 32) / jnp.maximum(counts, 1)[:, None]

    return step, [hashed(10, (50000, 16), -1, 1), hashed(11, (32, 16), -1, 1)]


def network(layers: Layers, x: Array, t: Array) -> Array:
    h = jnp.concatenate([x, t], 1)
    for weights, bias in layers[:-1]:
        h = jnp.tanh(h @ weights + bias)
    return h @ layers[-1][0] + layers[-1][1]


def forward_derivatives(layers: Layers, x: Array, t: Array) -> tuple[Array, ...]:
    def slope(x: Array) -> Any:
        return jax.jvp(lambda x: network(layers, x, t), (x,), (one,))

    one = jnp.ones_like(x)
    (u, ux), (_, uxx) = jax.jvp(slope, (x,), (one,))
    return u, jax.jvp(partial(network, layers, x), (t,), (one,))[1], ux, uxx


def reverse_derivatives(layers: Layers, x: Array, t: Array) -> tuple[Array, ...]:
    def slope(x: Array) -> Any:
        u, back = jax.vjp(partial(network, layers), x, t)
        ux, ut = back(one)
        return ux, (u, ut)

    one = jnp.ones_like(x)
    ux, back, (u, ut) = jax.vjp(slope, x, has_aux=True)
    return u, ut, ux, back(one)[0]


def pinn(derivatives: Callable[..., tuple[Array, ...]]) -> Program:
    def loss(layers: Layers, x: Array, t: Array, x0: Array, t0: Array, u0: Array) -> Array:
        u, ut, ux, uxx = derivatives(layers, x, t)
        residual = ut + u * ux - 0.01 / np.pi * uxx
        return jnp.mean(residual**2) + jnp.mean((network(layers, x0, t0) - u0) ** 2)

    def adam(layers: Layers, m: Layers, v: Layers, step: Array, points: list[Array]) -> Any:
        def moved(p: Array, m: Array, v: Array) -> Array:
            return p - 1e-3 * m / (1 - 0.9**step) / (jnp.sqrt(v / (1 - 0.999**step)) + 1e-8)

        value, gradients = jax.value_and_grad(loss)(layers, *points)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, gradients)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, gradients)
        return {"checked": (value, gradients), "state": (jax.tree.map(moved, layers, m, v), m, v)}

    shapes = [(2, 32), (32, 32), (32, 32), (32, 1)]
    layers = [(hashed(20 + i, s, -0.3, 0.3), jnp.zeros(s[1])) for i, s in enumerate(shapes)]
    inside = [hashed(30, (2048, 1), -1, 1), hashed(31, (2048, 1), 0, 1)]
    x0 = hashed(32, (256, 1), -1, 1)
    zeros = jax.tree.map(jnp.zeros_like, layers)
    return adam, [layers, zeros, zeros, jnp.float32(1), [*inside, x0, 0 * x0, -jnp.sin(np.pi * x0)]]


def softmax() -> Program:
    def shares(x: Array) -> Array:
        powers = jnp.exp(x - x.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)

    return shares, [hashed(40, (4096, 512), -4, 4)]


def layer_norm_grad() -> Program:
    def norm(x: Array, gain: Array, bias: Array) -> Array:
        centred = x - x.mean(1, keepdims=True)
        return centred * lax.rsqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gain + bias

    def both_ways(operands: list[Array], seed: Array) -> Any:
        y, back = jax.vjp(norm, *operands)
        return y, back(seed)

    x, seed = hashed(41, (4096, 512), -1, 3), hashed(44, (4096, 512), -1, 1)
    return both_ways, [[x, hashed(42, (512,), 0.5, 1.5), hashed(43, (512,), -1, 1)], seed]


def chain() -> Program:
    def rounds(x: Array) -> Array:
        y = x
        for i in range(50):
            y = jnp.abs(0.75 * y - 0.01 * (i + 1)) + x
        return y

    return rounds, [hashed(45, (1 << 18,), -1, 1)]


def logistic_grad() -> Program:
    def loss(weights: Array, bias: Array, x: Array, labels: Array) -> Array:
        z = x @ weights + bias
        return jnp.mean(jnp.maximum(z, 0) + jnp.log1p(jnp.exp(-jnp.abs(z))) - labels * z)

    model = [hashed(46, (16,), -1, 1), hashed(47, (1,), -1, 1)]
    labels = (hashed(49, (1 << 17,), 0, 1) < 0.5).astype(jnp.float32)
    return jax.value_and_grad(loss, (0, 1)), [*model, hashed(48, (1 << 17, 16), -1, 1), labels]


def gelu_block() -> Program:
    def block(x: Array, up: tuple[Array, Array], down: tuple[Array, Array]) -> Array:
        return x + (jax.nn.gelu(x @ up[0] + up[1], approximate=False) @ down[0] + down[1])

    up = hashed(51, (128, 512), -0.2, 0.2), hashed(52, (512,), -0.2, 0.2)
    down = hashed(53, (512, 128), -0.1, 0.1), hashed(54, (128,), -0.1, 0.1)
    return block, [hashed(50, (2048, 128), -1, 1), up, down]


def mandelbrot(as_loop: bool) -> Program:
    def escape(real: Array, imaginary: Array) -> Array:
        def step(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
            x, y, rounds = state
            is_inside = x * x + y * y < 4
            next_x = jnp.where(is_inside, x * x - y * y + real, x)
            return next_x, jnp.where(is_inside, 2 * (x * y) + imaginary, y), rounds + is_inside

        start = tuple(jnp.broadcast_arrays(real, imaginary, jnp.float32(0)))
        return lax.fori_loop(0, 20, step, start, unroll=not as_loop)[2]

    return escape, [hashed(55, (1, 512), -2, 0.5), hashed(56, (512, 1), -1.25, 1.25)]


def asian_option() -> Program:
    def value(price: Array, volatility: Array, shocks: Array) -> Array:
        def step(state: tuple[Array, Array], shock: Array) -> Any:
            price = state[0] * jnp.exp(-0.5 * volatility**2 + volatility * shock)
            return (price, state[1] + price), None

        start = jnp.full(shocks.shape[1], price), jnp.zeros(shocks.shape[1])
        return jnp.maximum(lax.scan(step, start, shocks)[0][1] / 32 - 100, 0).mean()

    shocks = hashed(60, (32, 1 << 15), -1.7, 1.7)
    return jax.value_and_grad(value, (0, 1)), [jnp.float32(100), jnp.float32(0.04), shocks]


def lennard_jones() -> Program:
    def energy(x: Array) -> Array:
        squares = ((x[None] - x[:, None]) ** 2).sum(2) + 0.8
        sixth = (1 / squares) ** 3
        return jnp.where(squares < 9, sixth**2 - sixth, 0).sum()

    return jax.value_and_grad(energy), [hashed(61, (700, 3), -4, 4)]


def mixture_grad() -> Program:
    def likelihood(means: Array, precisions: Array, x: Array) -> Array:
        logs = jnp.log(precisions).sum(1) - 0.5 * (((x - means) * precisions) ** 2).sum(2)
        return jax.nn.logsumexp(logs, 1).mean()

    model = [hashed(62, (16, 8), -1, 1), hashed(63, (16, 8), 0.5, 2)]
    return jax.value_and_grad(likelihood, (0, 1)), [*model, hashed(64, (20000, 1, 8), -2, 2)]


def smoothing() -> Program:
    def means(at: Array, x: Array, y: Array) -> Array:
        weights = jnp.exp(-2 * (at - x) ** 2)
        return (weights * y).sum(1) / weights.sum(1)

    samples = hashed(66, (2000,), 0, 4), hashed(67, (2000,), 0, 1)
    return means, [hashed(65, (2000, 1), 0, 4), *samples]


def wave() -> Program:
    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        u, speed = state
        around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
        around += u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]
        speed += 0.1 * (around - 6 * u[1:-1, 1:-1, 1:-1])
        return u + jnp.pad(speed, 1), speed

    def steps(u: Array) -> Array:
        return lax.fori_loop(0, 10, step, (u, jnp.zeros((98, 98, 98))))[0]

    return steps, [hashed(68, (100, 100, 100), 0, 1)]


def kepler() -> Program:
    def solve(mean: Array, eccentricity: Array) -> Array:
        angle = mean
        for _ in range(5):
            miss = angle - eccentricity * jnp.sin(angle) - mean
            angle -= miss / (1 - eccentricity * jnp.cos(angle))
        return angle

    return solve, [hashed(69, (1 << 18,), 0, 3), hashed(70, (1 << 18,), 0, 0.6)]


WORKLOADS: list[tuple[str, Callable[[], Program]]] = [
    ("programs/stencil", partial(stencil, by_padding=False)),
    ("programs/stencil", partial(stencil, by_padding=True)),
    ("programs/nbody", partial(nbody, by_coordinate=False)),
    ("programs/nbody_by_coordinate", partial(nbody, by_coordinate=True)),
    ("programs/black_scholes", partial(black_scholes, with_gradients=False)),
    ("programs/black_scholes_grad", partial(black_scholes, with_gradients=True)),
    ("programs/kmeans", kmeans),
    ("programs/pinn", partial(pinn, reverse_derivatives)),
    ("programs/pinn", partial(pinn, forward_derivatives)),
    ("formulas/softmax", softmax),
    ("formulas/layer_norm_grad", layer_norm_grad),
    ("formulas/chain", chain),
    ("formulas/logistic_grad", logistic_grad),
    ("formulas/gelu_block", gelu_block),
    ("formulas/mandelbrot", partial(mandelbrot, as_loop=True)),
    ("formulas/mandelbrot", partial(mandelbrot, as_loop=False)),
    ("simulations/asian_option", asian_option),
    ("simulations/lennard_jones", lennard_jones),
    ("simulations/mixture_grad", mixture_grad),
    ("simulations/smoothing", smoothing),
    ("simulations/wave", wave),
    ("simulations/kepler", kepler),
]


def measure(name: str, function: Callable[..., Any], arguments: list[Any]) -> None:
    """The first run compiles, and gives the checksum: the sum of its results' magnitudes."""
    compiled = jax.jit(function)
    out = compiled(*arguments)
    checked = jax.tree.leaves(out["checked"] if isinstance(out, dict) else out)
    checksum = sum(np.abs(np.asarray(x, np.float64)).sum() for x in checked)
    times: list[int] = []
    stop = time.perf_counter() + options.seconds
    while len(times) < 3 or time.perf_counter() < stop:
        start = time.perf_counter_ns()
        jax.block_until_ready(compiled(*arguments))
        times.append(time.perf_counter_ns() - start)
    print(f"{name}\tjax\t{options.threads}\t{min(times)}\t{checksum:.6e}", flush=True)


for workload, make in WORKLOADS:
    if re.search(options.only, workload):
        measure(workload, *make())
