"""Decoders in llama.cpp, converted from the same weights."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gguf
import llama_cpp as llama
import numpy as np
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file

from .common import GENERATED, PROMPT, SMOLLM2, Row, Rows, Settings, some_tokens


def write_gguf(path: Path, folder: Path) -> None:
    """The weights in llama.cpp's names and layouts, without a vocabulary."""
    config = transformers.AutoConfig.from_pretrained(folder)
    is_gpt2 = config.model_type == "gpt2"
    layers, width = config.num_hidden_layers, config.hidden_size
    writer = gguf.GGUFWriter(path, config.model_type)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(1024)
    writer.add_block_count(layers)
    writer.add_embedding_length(width)
    writer.add_head_count(config.num_attention_heads)
    writer.add_feed_forward_length(4 * width if is_gpt2 else config.intermediate_size)
    if is_gpt2:
        writer.add_layer_norm_eps(1e-5)
    else:
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    architecture = gguf.MODEL_ARCH.GPT2 if is_gpt2 else gguf.MODEL_ARCH.LLAMA
    names = gguf.get_tensor_name_map(architecture, layers)
    for name, x in load_file(folder / "model.safetensors").items():
        if is_gpt2 and ".c_" in name and x.dim() == 2:
            x = x.T
        if "q_proj" in name or "k_proj" in name:  # its rotary embedding pairs neighbours
            x = x.view(-1, 2, config.head_dim // 2, width).transpose(1, 2).reshape(x.shape)
        if new_name := names.get_name(name, try_suffixes=(".weight", ".bias")):
            writer.add_tensor(new_name, x.float().contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def converted(s: Settings, model: str, kind: str) -> Path:
    plain, path = (s.converted / f"{Path(model).name}.{k}.gguf" for k in ("F32", kind))
    if not plain.exists():
        write_gguf(plain, s.models / model)
    if not path.exists():
        recipe = llama.llama_model_quantize_default_params()
        recipe.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind}")
        assert llama.llama_model_quantize(bytes(plain), bytes(path), ctypes.byref(recipe)) == 0
    return path


@contextlib.contextmanager
def opened(s: Settings, path: Path, flash_attention: int) -> Iterator[Any]:
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    options.n_threads = options.n_threads_batch = s.threads
    options.flash_attn_type = flash_attention
    context = llama.llama_init_from_model(model, options)
    yield context
    llama.llama_free(context)
    llama.llama_model_free(model)


def feed(context: Any, ids: Sequence[int], start: int, stop: int) -> None:
    llama.llama_memory_seq_rm(llama.llama_get_memory(context), 0, start, -1)
    tokens = (llama.llama_token * (stop - start))(*ids[start:stop])
    assert llama.llama_decode(context, llama.llama_batch_get_one(tokens, len(tokens))) == 0


def in_llama_cpp(s: Settings, name: str, model: str, kind: str) -> Rows:
    """With flash attention and without."""
    ids, peer = some_tokens(1, PROMPT + GENERATED)[0].tolist(), f"llama.cpp-{kind}"
    for flash_attention in 0, 1:
        with opened(s, converted(s, model, kind), flash_attention) as context:

            def decode() -> None:
                for i in range(PROMPT, PROMPT + GENERATED):
                    feed(context, ids, i, i + 1)

            yield Row(f"{name}/prefill", peer, s.best_ns(lambda: feed(context, ids, 0, PROMPT)))
            yield Row(f"{name}/decode", peer, s.best_ns(decode) / GENERATED)


@torch.inference_mode()
def report_quality(s: Settings, text: Path) -> None:
    """As `tenon-models --quality` does."""
    excerpt = " ".join(text.read_text()[300:3000].split())
    ids = transformers.AutoTokenizer.from_pretrained(s.models / SMOLLM2)(excerpt).input_ids[:256]
    model = transformers.LlamaForCausalLM.from_pretrained(s.models / SMOLLM2, dtype=torch.float32)
    exact = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    for kind in "Q8_0", "Q4_0":
        path, logits = converted(s, SMOLLM2, kind), torch.empty_like(exact)
        with opened(s, path, 1) as context:
            for i, row in enumerate(logits):
                feed(context, ids, i, i + 1)
                row.numpy()[:] = np.ctypeslib.as_array(llama.llama_get_logits(context), row.shape)
        divergence = F.kl_div(logits.log_softmax(-1), exact, reduction="batchmean", log_target=True)
        size = path.stat().st_size / 1e6
        print(f"llama.cpp-{kind}: {size:.1f} MB, mean KL divergence from f32 {divergence:.4f}")
