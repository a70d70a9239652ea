"""What a language model runs around its products: attention with options, rotation and sampling."""

import ctypes as C

import torch
import torch.nn.functional as F
from torch import Tensor

from ..binding import Handle, tn
from ..case import Case, after, family, via_f32
from ..draw import Draw
from ..dtypes import LAYER, f32


class AttentionOptions(C.Structure):
    _fields_ = [
        ("mask", C.POINTER(Handle)),
        ("scale", C.c_double),
        ("soft_cap", C.c_double),
        ("window", C.c_int64),
        ("causal_from_end", C.c_bool),
        ("reserved", C.c_void_p * 4),
    ]


@family(backward=0.2, group="decoding")
def masked_attention(d: Draw) -> Case:
    """Queries that end a longer cache, with heads that share keys, under a mask or a window."""
    depth, dtype, shared = d.dim(32, 128), d.choice(LAYER), d.choice([1, 2, 4])
    size = d.size(20, 28) / depth
    keys = d.dim(64, min(2048, size / 16))
    queries = d.choice([1, d.dim(4, 32), d.dim(keys / 4, keys / 2)])
    heads = min(32, d.near(size / keys / queries / shared))
    q = d.data([1, heads * shared, queries, depth], dtype, -1.5, 1.5)
    k, v = (d.data([1, heads, keys, depth], dtype, -1.5, 1.5) for _ in "kv")
    lag = torch.arange(queries)[:, None] + keys - queries - torch.arange(keys)
    kind, window = d.choice(["causal", "window", "mask"]), d.dim(16, keys)
    visible = (lag >= 0) & ((lag < window) | (kind != "window"))
    if kind == "mask":
        visible = (torch.rand(queries, keys) < 0.7) | (lag == 0)

    def tenon(q: Handle, k: Handle, v: Handle, mask: Handle) -> Handle:
        options = AttentionOptions(
            window=window * (kind == "window"), causal_from_end=kind != "mask"
        )
        if kind == "mask":
            options.mask = C.pointer(mask)
        return tn.attention_with(q, k, v, options)

    def pytorch(q: Tensor, k: Tensor, v: Tensor, *_: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q, k, v, visible, enable_gqa=shared > 1)

    case = Case(f"attention with {kind}", [q, k, v, visible], tenon, pytorch, sources=3)
    if dtype != f32:
        case.variants["via f32"] = (via_f32(pytorch), [])
    return case


@family(backward=0.3, group="decoding")
def rotary(d: Draw) -> Case:
    pairs, heads, dtype = d.dim(16, 64), d.dim(4, 32), d.choice(LAYER)
    positions = d.near(d.size(14, 22) / heads / pairs / 2)
    angles, neighbours = d.data([positions, pairs]), d.random() < 0.3

    def pytorch(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        a, b = (x[..., ::2], x[..., 1::2]) if neighbours else x.chunk(2, -1)
        parts = (a * cos - b * sin, b * cos + a * sin)
        return torch.stack(parts, -1).flatten(-2) if neighbours else torch.cat(parts, -1)

    operands = [
        d.data([1, heads, positions, 2 * pairs], dtype),
        angles.cos().to(dtype),
        angles.sin().to(dtype),
    ]
    return Case(
        f"rotary {neighbours=}", operands, after(tn.rotary_embedding, int(neighbours)), pytorch
    )


@family(group="decoding")
def sampling(d: Draw) -> Case:
    """One class of each row is so likely that every draw takes it."""
    classes = d.dim(1000, 150000)
    logits = d.data([d.near(d.size(15, 21) / classes), classes], d.choice(LAYER))
    logits.scatter_(1, torch.randint(classes, [len(logits), 1]), 40)
    top_k, top_p = d.choice([(0, 1), (50, 1), (0, 0.9), (50, 0.9)])
    stream = (C.c_uint64 * 2)(1, 0)

    def pytorch(x: Tensor) -> Tensor:
        x, order = x.float() / 0.8, None
        if top_k or top_p < 1:
            x, order = x.topk(top_k) if top_k else x.sort(descending=True)
        shares = x.softmax(-1)
        if top_p < 1:
            shares = shares * (shares.cumsum(-1) - shares < top_p)
        drawn = torch.multinomial(shares, 1)
        return (drawn if order is None else order.gather(1, drawn))[:, 0]

    def tenon(x: Handle) -> Handle:
        return tn.sample(stream, x, C.c_double(0.8), C.c_int64(top_k), C.c_double(top_p))

    return Case(f"sample {top_k=} {top_p=}", [logits], tenon, pytorch)
