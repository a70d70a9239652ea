"""Times the peers on published models, and prints rows as tenon-models does.

minilm/BxT    all-MiniLM-L6-v2 on B rows of T tokens; every second row ends in T/4 of padding
resnet18/B    ResNet-18 on B images of 224 by 224
gpt2/prefill  GPT-2 on 128 tokens, giving the last position's logits and the keys and values
gpt2/decode   one further token; the mean of 32 after those 128
gpt2/train    loss, gradients and AdamW on 4 rows of 64 tokens, without dropout
smollm2_W/... SmolLM2-135M-Instruct likewise, with weights W: bf16, or blocks of 8 or 4 bits

All but smollm2 compute in f32.
"""

import argparse
import logging
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers

from .common import GENERATED, GPT2, MINILM, PROMPT, RESNET18, SMOLLM2
from .common import Row, Rows, Settings, checksum, some_tokens
from .exported import Wrapped, in_each_engine
from .llamacpp import in_llama_cpp, report_quality
from .resnet import ResNet18


def minilm(s: Settings) -> Rows:
    if not s.wants("minilm/1x16", "minilm/8x64"):
        return
    inner = transformers.AutoModel.from_pretrained(s.models / MINILM, add_pooling_layer=False)
    model = Wrapped(inner, lambda m, ids, mask: m(ids, mask).last_hidden_state)
    for rows, tokens in (1, 16), (8, 64):
        mask = torch.ones(rows, tokens, dtype=torch.int64)
        mask[1::2, tokens - tokens // 4:] = 0
        name = f"minilm/{rows}x{tokens}"
        yield from in_each_engine(s, name, model, some_tokens(rows, tokens), mask)


def resnet18(s: Settings) -> Rows:
    if not s.wants("resnet18/1", "resnet18/8"):
        return
    model = ResNet18(s.models / RESNET18)
    for batch in 1, 8:
        chirp = torch.arange(batch * 224 * 224 * 3, dtype=torch.float64).square().sin().float()
        images = chirp.view(batch, 224, 224, 3).permute(0, 3, 1, 2)
        yield from in_each_engine(s, f"resnet18/{batch}", model, images)


@torch.inference_mode()
def generation_in_torch(s: Settings, name: str, model: torch.nn.Module) -> Rows:
    prompt, rest = some_tokens(1, PROMPT + GENERATED).split([PROMPT, GENERATED], 1)
    caches = []
    ns = s.best_ns(lambda: caches.append(model(prompt, logits_to_keep=1).past_key_values))
    yield Row(f"{name}/prefill", "torch", ns)
    start = time.perf_counter_ns()
    for token in rest.split(1, 1):
        logits = model(token, past_key_values=caches[-1]).logits
    ns = (time.perf_counter_ns() - start) / GENERATED
    is_exact = logits.dtype == torch.float32
    yield Row(f"{name}/decode", "torch", ns, checksum(logits) if is_exact else None)


def gpt2(s: Settings) -> Rows:
    if not s.wants("gpt2/prefill", "gpt2/decode"):
        return
    model = transformers.GPT2LMHeadModel.from_pretrained(s.models / GPT2).eval()
    last_logits = Wrapped(model, lambda m, ids: m(ids, logits_to_keep=1, use_cache=False).logits)
    yield from in_each_engine(s, "gpt2/prefill", last_logits, some_tokens(1, PROMPT))
    yield from generation_in_torch(s, "gpt2", model)
    yield from in_llama_cpp(s, "gpt2", GPT2, "F32")


def gpt2_training(s: Settings) -> Rows:
    if not s.wants("gpt2/train"):
        return
    model = transformers.GPT2LMHeadModel.from_pretrained(s.models / GPT2).eval()
    ids, adamw = some_tokens(4, 65), torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    losses = []

    def step() -> None:
        logits = model(ids[:, :-1], use_cache=False).logits
        loss = F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())
        loss.backward()
        adamw.step()
        adamw.zero_grad()
        losses.append(loss.item())

    yield Row("gpt2/train", "torch", s.best_ns(step), losses[0])


def smollm2(s: Settings) -> Rows:
    for weights, kinds in ("bf16", ["BF16", "F16"]), ("q8", ["Q8_0"]), ("q4", ["Q4_0"]):
        name = f"smollm2_{weights}"
        if not s.wants(f"{name}/prefill", f"{name}/decode"):
            continue
        if weights == "bf16":
            load = transformers.LlamaForCausalLM.from_pretrained
            yield from generation_in_torch(s, name, load(s.models / SMOLLM2, dtype=torch.bfloat16))
        for kind in kinds:
            yield from in_llama_cpp(s, name, SMOLLM2, kind)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.peers.models",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    add = parser.add_argument
    add("models", type=Path, help="holds OWNER/NAME for each model, and the conversions")
    add("--only", default="", metavar="REGEX", help="the workloads to time")
    add("--threads", type=int, default=1)
    add("--seconds", type=float, default=1.5, help="to repeat each workload for")
    add("--repeats", type=int, default=3, help="the fewest")
    add("--quality", action="store_true", help="time nothing, and measure what quantizing costs")
    add("--text", type=Path, default="/usr/share/common-licenses/GPL-3", help="for --quality")
    o = parser.parse_args()
    s = Settings(o.models, o.models / "converted", o.only, o.threads, o.seconds, o.repeats)
    s.converted.mkdir(exist_ok=True)
    torch.set_num_threads(s.threads)
    logging.disable(logging.WARNING)
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    if o.quality:
        return report_quality(s, o.text)
    out, sys.stdout = sys.stdout, sys.stderr  # the exporter prints as it goes
    for family in minilm, resnet18, gpt2, gpt2_training, smollm2:
        for row in family(s):
            if s.wants(row.workload):
                fields = [row.workload, row.peer, s.threads, round(row.ns), row.checksum]
                print(*(f for f in fields if f is not None), sep="\t", file=out, flush=True)


main()
