"""Times one peer on each workload that a line of standard input names. Answers with
`workload<TAB>peer<TAB>threads<TAB>ns`, or with an empty line if the peer lacks it.

    peers.py {numpy,torch,tf,jax} [--threads N]

Every call allocates its result. A figure is the best of several batches after a warm-up.
jax runs each workload under jit, so it stands for a fusing compiler; the others are eager.
Figures include the call from Python (1 to 30 us), which matters only in the 16k rows.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from typing import Any

Ops = dict[str, Callable[..., Any]]
Peer = tuple[Ops, Callable[[Any], Any]]  # its ops, and how it takes a NumPy array

parser = argparse.ArgumentParser()
parser.add_argument("peer", choices=["numpy", "torch", "tf", "jax"])
parser.add_argument("--threads", type=int, default=1)
args = parser.parse_args()
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
os.environ.update(OMP_NUM_THREADS=str(args.threads), TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np  # noqa: E402  (after the thread settings)

rng = np.random.default_rng(0)
SMALL, CACHE, DRAM = 1 << 14, 1 << 18, 1 << 24


def real(*shape: int, lo: float = -4.0, hi: float = 4.0, dtype: Any = np.float32) -> Any:
    return rng.uniform(lo, hi, shape).astype(dtype)


def positive(*shape: int) -> Any:
    return real(*shape, lo=0.1, hi=10.0)


def ids(count: int, limit: int, ordered: bool = False) -> Any:
    values = rng.integers(0, limit, count)
    return np.sort(values) if ordered else values


def cplx(n: int) -> Any:
    return (real(n) + 1j * real(n)).astype(np.complex64)


# workload name -> (op, inputs); float32 unless the name says otherwise
WORKLOADS = {
    "add/16k": ("add", lambda: [real(SMALL), real(SMALL)]),
    "add/16m": ("add", lambda: [real(DRAM), real(DRAM)]),
    "add_f16/256k": ("add", lambda: [real(CACHE, dtype=np.float16) for _ in range(2)]),
    "add_row/1024x1024": ("add", lambda: [real(1024, 1024), real(1024)]),
    "add_row/262144x3": ("add", lambda: [real(262144, 3), real(3)]),
    "add_transposed/2048x2048": ("add_t", lambda: [real(2048, 2048), real(2048, 2048)]),
    "multiply_c64/256k": ("multiply", lambda: [cplx(CACHE), cplx(CACHE)]),
    "select/1m": ("select", lambda: [real(1 << 20) > 0, real(1 << 20), real(1 << 20)]),
    "exp/256k": ("exp", lambda: [real(CACHE)]),
    "exp/16m": ("exp", lambda: [real(DRAM)]),
    "exp_f64/256k": ("exp", lambda: [real(CACHE, dtype=np.float64)]),
    "log/256k": ("log", lambda: [positive(CACHE)]),
    "tanh/256k": ("tanh", lambda: [real(CACHE)]),
    "sigmoid/256k": ("sigmoid", lambda: [real(CACHE)]),
    "sin/256k": ("sin", lambda: [real(CACHE)]),
    "erf/256k": ("erf", lambda: [real(CACHE)]),
    "pow/256k": ("pow", lambda: [positive(CACHE), real(CACHE)]),
    "log_gamma/256k": ("lgamma", lambda: [positive(CACHE)]),
    "digamma/256k": ("digamma", lambda: [positive(CACHE)]),
    "igamma/256k": ("igamma", lambda: [positive(CACHE), positive(CACHE)]),
    "sum/16k": ("sum", lambda: [real(SMALL)]),
    "sum/16m": ("sum", lambda: [real(DRAM)]),
    "sum_axis0/1024x1024": ("sum0", lambda: [real(1024, 1024)]),
    "sum_axis1/1024x1024": ("sum1", lambda: [real(1024, 1024)]),
    "sum_axis1/131072x8": ("sum1", lambda: [real(131072, 8)]),
    "max_axis1/1024x1024": ("max1", lambda: [real(1024, 1024)]),
    "argmax_axis1/1024x1024": ("argmax1", lambda: [real(1024, 1024)]),
    "log_sum_exp_axis1/1024x1024": ("lse1", lambda: [real(1024, 1024)]),
    "cumsum_axis1/1024x1024": ("cumsum1", lambda: [real(1024, 1024)]),
    # 100k rows of 64 into 10k segments; the sparse one gathers 100k of the 100k rows
    "segment_sum/100kx64": ("seg_sum", lambda: [real(100_000, 64), ids(100_000, 10_000, True)]),
    "unsorted_segment_sum/100kx64": ("useg_sum", lambda: [real(100_000, 64), ids(100_000, 10_000)]),
    "unsorted_segment_max/100kx64": ("useg_max", lambda: [real(100_000, 64), ids(100_000, 10_000)]),
    "sparse_segment_mean/100kx64": (
        "sseg_mean",
        lambda: [real(100_000, 64), ids(100_000, 100_000), ids(100_000, 10_000, True)],
    ),
    "bin_count/1m": ("bincount", lambda: [ids(1 << 20, 1000).astype(np.int32)]),
    "bucketize/1m": ("bucketize", lambda: [real(1 << 20)]),
    "matmul/1024": ("matmul", lambda: [real(1024, 1024), real(1024, 1024)]),
    "matmul_f64/512": ("matmul", lambda: [real(512, 512, dtype=np.float64) for _ in range(2)]),
    "matmul/128x784x256": ("matmul", lambda: [real(128, 784), real(784, 256)]),
    "matmul/1x1024x1024": ("matmul", lambda: [real(1, 1024), real(1024, 1024)]),
    "matmul/8x1024x1024": ("matmul", lambda: [real(8, 1024), real(1024, 1024)]),
    "matmul_batch/1024x16x16x16": ("matmul", lambda: [real(1024, 16, 16), real(1024, 16, 16)]),
    "clip_by_value/1m": ("clip", lambda: [real(1 << 20)]),
    "clip_by_norm/1m": ("clip_norm", lambda: [real(1 << 20)]),
    "clip_by_global_norm/16x64k": ("clip_global", lambda: [real(1 << 16) for _ in range(16)]),
    "quantized_relu_x/1m": ("qrelu", lambda: [rng.integers(0, 256, 1 << 20, dtype=np.uint8)]),
    # the steps that libtorch_steps.cpp spells out
    "train/tiny_mlp": ("tiny_mlp", lambda: [real(32, 2), real(32, 1)]),
    "train/mlp": ("mlp", lambda: [real(128, 784, lo=0, hi=1), ids(128, 10)]),
    "train/gnn": (
        "gnn",
        lambda: [
            real(10_000, 64),
            ids(100_000, 10_000),
            ids(100_000, 10_000, True),
            ids(10_000, 16),
        ],
    ),
}
SEGMENTS = 10_000
EDGES = np.linspace(-4, 4, 63, dtype=np.float32)


def array_ops(xp: Any, special: Any) -> Ops:
    """What NumPy and JAX spell alike."""

    def clip_global(*xs: Any) -> Any:
        norm = xp.sqrt(sum(xp.dot(x, x) for x in xs))
        return [x * (1 / xp.maximum(norm, 1)) for x in xs]

    ops = {n: getattr(xp, n) for n in "add multiply exp log tanh sin sum matmul".split()}
    return ops | dict(
        add_t=lambda a, b: a + b.T,
        select=xp.where,
        sigmoid=special.expit,
        erf=special.erf,
        pow=xp.power,
        lgamma=special.gammaln,
        digamma=special.digamma,
        igamma=special.gammainc,
        sum0=lambda x: x.sum(0),
        sum1=lambda x: x.sum(1),
        max1=lambda x: x.max(1),
        argmax1=lambda x: x.argmax(1),
        lse1=lambda x: special.logsumexp(x, 1),
        cumsum1=lambda x: x.cumsum(1),
        bucketize=lambda x: xp.searchsorted(EDGES, x, "right"),
        clip=lambda x: xp.clip(x, -1, 1),
        clip_norm=lambda x: clip_global(x)[0],
        clip_global=clip_global,
    )


def numpy_peer() -> Peer:
    from scipy import special

    return array_ops(np, special) | dict(bincount=np.bincount), lambda x: x


def jax_peer() -> Peer:
    import jax
    from jax import numpy as jnp, ops as seg
    from jax.scipy import special

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def sparse_mean(x: Any, i: Any, s: Any) -> Any:
        count = seg.segment_sum(jnp.ones(len(s), x.dtype), s, SEGMENTS)
        return seg.segment_sum(x[i], s, SEGMENTS, True) / jnp.maximum(count, 1)[:, None]

    ops = array_ops(jnp, special) | dict(
        seg_sum=lambda x, s: seg.segment_sum(x, s, SEGMENTS, True),
        useg_sum=lambda x, s: seg.segment_sum(x, s, SEGMENTS),
        useg_max=lambda x, s: seg.segment_max(x, s, SEGMENTS),
        sseg_mean=sparse_mean,
        bincount=lambda x: jnp.bincount(x, length=1000),
    )

    def compiled(f: Any) -> Any:
        f = jax.jit(f)
        return lambda *xs: jax.block_until_ready(f(*xs))

    return {n: compiled(f) for n, f in ops.items()} | jax_training(jax), jnp.asarray


def jax_training(jax: Any) -> Ops:
    """Whole steps under one jit: loss, gradients, clipping and Adam."""
    jnp, relu = jax.numpy, jax.nn.relu

    def entropy(logits: Any, labels: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def tiny_mlp(p: Any, x: Any, y: Any) -> Any:
        return ((jnp.tanh(jnp.tanh(x @ p[0] + p[1]) @ p[2] + p[3]) @ p[4] + p[5] - y) ** 2).mean()

    def mlp(p: Any, x: Any, y: Any) -> Any:
        return entropy(relu(x @ p[0] + p[1]) @ p[2] + p[3], y)

    def gnn(p: Any, x: Any, source: Any, target: Any, y: Any) -> Any:
        def neighbours(h: Any) -> Any:
            return jax.ops.segment_sum(h[source], target, SEGMENTS, True)

        return entropy(neighbours(relu(neighbours(x @ p[0])) @ p[1]), y)

    def trainer(loss: Any, *shapes: Any) -> Any:
        def update(state: Any, *batch: Any) -> Any:
            p, m, v, t = state
            g = jax.grad(loss)(p, *batch)
            norm = jnp.maximum(jnp.sqrt(sum((x * x).sum() for x in g)), 1)
            m = [0.9 * a + 0.1 * x / norm for a, x in zip(m, g)]
            v = [0.999 * a + 0.001 * (x / norm) ** 2 for a, x in zip(v, g)]
            rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            return [w - rate * a / (jnp.sqrt(b) + 1e-8) for w, a, b in zip(p, m, v)], m, v, t + 1

        update = jax.jit(update, donate_argnums=0)
        p = [jnp.asarray(real(*s, lo=-0.09, hi=0.09)) for s in shapes]
        state = p, [0 * w for w in p], [0 * w for w in p], jnp.float32(1)

        def step(*batch: Any) -> None:
            nonlocal state
            state = update(state, *batch)
            state[-1].block_until_ready()

        return step

    return dict(
        tiny_mlp=trainer(tiny_mlp, (2, 16), (16,), (16, 16), (16,), (16, 1), (1,)),
        mlp=trainer(mlp, (784, 256), (256,), (256, 10), (10,)),
        gnn=trainer(gnn, (64, 64), (64, 16)),
    )


def torch_peer() -> Peer:
    import torch as t

    t.set_num_threads(args.threads)
    edges, starts = t.from_numpy(EDGES), t.arange(SEGMENTS)

    def clip_global(*xs: Any) -> Any:
        norm = t.linalg.vector_norm(t.stack(t._foreach_norm(xs)))
        return t._foreach_mul(xs, 1 / norm.clamp(min=1))

    def segment_max(x: Any, s: Any) -> Any:
        out = t.full((SEGMENTS, x.shape[1]), -np.inf)
        return out.scatter_reduce_(0, s[:, None].expand_as(x), x, "amax")

    def segment_sum(x: Any, s: Any) -> Any:
        return t.zeros(SEGMENTS, x.shape[1]).scatter_add_(0, s[:, None].expand_as(x), x)

    names = (
        "add multiply exp log tanh sigmoid sin erf pow lgamma digamma igamma sum matmul bincount"
    )
    return {n: getattr(t, n) for n in names.split()} | dict(
        add_t=lambda a, b: a + b.T,
        select=t.where,
        sum0=lambda x: x.sum(0),
        sum1=lambda x: x.sum(1),
        max1=lambda x: x.amax(1),
        argmax1=lambda x: x.argmax(1),
        lse1=lambda x: x.logsumexp(1),
        cumsum1=lambda x: x.cumsum(1),
        seg_sum=segment_sum,
        useg_sum=segment_sum,
        useg_max=segment_max,
        sseg_mean=lambda x, i, s: t.nn.functional.embedding_bag(i, x, t.searchsorted(s, starts)),
        bucketize=lambda x: t.bucketize(x, edges, right=True, out_int32=True),
        clip=lambda x: x.clamp(-1, 1),
        clip_norm=lambda x: x * (1 / t.dot(x, x).sqrt().clamp(min=1)),
        clip_global=clip_global,
        qrelu=lambda q: q.clamp(128, 223),
    ), t.from_numpy


def tf_peer() -> Peer:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(args.threads)
    m, edges = tf.math, EDGES.tolist()
    low, high = tf.constant(-8.0), tf.constant(8.0)
    names = "add multiply exp log tanh sigmoid sin erf pow lgamma digamma igamma bincount"
    return {n: getattr(m, n) for n in names.split()} | dict(
        add_t=lambda a, b: a + tf.transpose(b),
        select=tf.where,
        matmul=tf.matmul,
        sum=m.reduce_sum,
        sum0=lambda x: m.reduce_sum(x, 0),
        sum1=lambda x: m.reduce_sum(x, 1),
        max1=lambda x: m.reduce_max(x, 1),
        argmax1=lambda x: m.argmax(x, 1),
        lse1=lambda x: m.reduce_logsumexp(x, 1),
        cumsum1=lambda x: m.cumsum(x, 1),
        seg_sum=m.segment_sum,
        useg_sum=lambda x, s: m.unsorted_segment_sum(x, s, SEGMENTS),
        useg_max=lambda x, s: m.unsorted_segment_max(x, s, SEGMENTS),
        sseg_mean=tf.sparse.segment_mean,
        bucketize=lambda x: tf.raw_ops.Bucketize(input=x, boundaries=edges),
        clip=lambda x: tf.clip_by_value(x, -1.0, 1.0),
        clip_norm=lambda x: tf.clip_by_norm(x, 1.0),
        clip_global=lambda *xs: tf.clip_by_global_norm(xs, 1.0),
        # TensorFlow ships no kernel for QuantizedReluX; Relu6 does the same work
        qrelu=lambda q: tf.raw_ops.QuantizedRelu6(features=q, min_features=low, max_features=high),
    ), lambda x: (tf.constant(x, tf.quint8) if x.dtype == np.uint8 else tf.constant(x))


def best_ns(f: Callable[..., Any], inputs: list[Any]) -> float:
    def batch(count: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(count):
            f(*inputs)
        return (time.perf_counter_ns() - start) / count

    batch(2)
    count = max(1, int(5e6 / batch(1)))
    return min(batch(count) for _ in range(7))


ops, wrap = globals()[args.peer + "_peer"]()
for name in map(str.strip, sys.stdin):
    op, make = WORKLOADS.get(name, ("", list))
    if op in ops:
        ns = best_ns(ops[op], [wrap(x) for x in make()])
        print(name, args.peer, args.threads, round(ns), sep="\t", end="")
    print(flush=True)
