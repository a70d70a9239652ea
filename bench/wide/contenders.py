"""Each library's way to run a case. A binder turns one copy of the operands into a plain call."""

import importlib.util
import os
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from .binding import array, tn, wrap
from .case import Case, Op
from .draw import relaid
from .dtypes import bf16, f16, f32, f64

try:
    import onnx.parser
    import onnxruntime as ort
    import onnxruntime.capi.onnxruntime_pybind11_state as ort_errors
except ImportError:
    ort = None


def bind_tenon(case: Case, seed: Tensor | None, operands: list[Tensor]) -> Op:
    xs = [case.to_tenon(x) for x in operands]
    if seed is None:
        return case.tenon(*xs) if case.stateful else partial(case.tenon, *xs)
    sources, gradients, weights = (
        array(xs[: case.sources]),
        array([None] * case.sources),
        wrap(seed),
    )

    def both_ways() -> Any:
        tape = tn.tape_begin(*sources)
        tn.vjp(tape, y := case.tenon(*xs), weights, *gradients)
        return y, *gradients[0]

    return both_ways


def bind_torch(
    case: Case, op: Op, orders: list[Sequence[int]], seed: Tensor | None, operands: list[Tensor]
) -> Op:
    xs = list(operands)
    xs[: len(orders)] = map(relaid, operands, orders)
    if seed is None:
        return op(*xs) if case.stateful else partial(op, *xs)
    sources = xs[: case.sources] = [x.detach().requires_grad_() for x in xs[: case.sources]]
    if orders:
        seed = relaid(seed, orders[0])
    return lambda: (y := op(*xs), *torch.autograd.grad(y, sources, seed))


def bind_arrays(op: Op, operands: list[Tensor]) -> Op:
    return partial(op, *(x.numpy() for x in operands))


@cache
def start_jax() -> Any:
    """XLA sizes its pool by the cores that the starting thread may use."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[: torch.get_num_threads()])
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.devices()
    os.sched_setaffinity(0, cores)
    return jax


def jax_binder(op: Op) -> Op:
    jax = start_jax()
    compiled = jax.jit(partial(op, jax))

    def bind(operands: list[Tensor]) -> Op:
        xs = [jax.numpy.asarray(x.numpy()) for x in operands]
        jax.block_until_ready(compiled(*xs))
        return lambda: jax.block_until_ready(compiled(*xs))

    return bind


def onnx_op(case: Case) -> Op | None:
    types, names = {f16: "float16", f32: "float", f64: "double", torch.bool: "bool"}, "abc"
    inputs = [
        f"{types.get(x.dtype, str(x.dtype)[6:])}{list(x.shape)} {name}"
        for name, x in zip(names, case.operands)
    ]
    text = '<ir_version: 10, opset_import: ["": 23]> '
    text += f"g ({', '.join(inputs)}) => (y) {{ {case.onnx} }}"
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = torch.get_num_threads(), 4
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = ort.InferenceSession(onnx.parser.parse_model(text).SerializeToString(), settings)
    except (ort_errors.NotImplemented, ort_errors.InvalidGraph):  # no kernel for this dtype
        return None
    return lambda *xs: session.run(["y"], dict(zip(names, xs)))


def peers(case: Case, seed: Tensor | None) -> dict[str, Op]:
    binders: dict[str, Op] = {"torch": partial(bind_torch, case, case.torch, [], seed)}
    binders |= {
        f"torch {name}": partial(bind_torch, case, *variant, seed)
        for name, variant in case.variants.items()
    }
    if seed is None and all(x.dtype != bf16 for x in case.operands):
        if case.numpy:
            binders["numpy"] = partial(bind_arrays, case.numpy)
        if case.scipy:
            binders["scipy"] = partial(bind_arrays, case.scipy)
        if case.jax and importlib.util.find_spec("jax"):
            binders["jax"] = jax_binder(case.jax)
        if (
            ort
            and case.onnx
            and all(x.is_contiguous() for x in case.operands)
            and (op := onnx_op(case))
        ):
            binders["onnxruntime"] = partial(bind_arrays, op)
    return binders


def duplicate(x: Tensor) -> Tensor:
    if x.is_sparse_csr:
        return x.clone()
    return x.new_empty(0).set_(
        x.untyped_storage().clone(), int(x.storage_offset()), x.shape, x.stride()
    )
