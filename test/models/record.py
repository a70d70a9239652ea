"""Makes the tiny models, and records what PyTorch and `tokenizers` give for them or any other.

    record.py                           rewrites the folder tiny/
    record.py FOLDER OUT.json [TEXTS]   records one model, with so many random texts

It needs transformers and peft. check.c reads what it writes.
"""

import json
import random
import shutil
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as cutters

STORY = (
    "The ferry left at 7:45, and Zoë's brother didn't wave. It crossed the grey water in 38 "
    "minutes. On the far side they bought bread, two pears and a café crème for €12. Then they "
    "walked up the hill to the old mill, where the wind turned nothing at all.\n"
)
PROMPT = "The ferry left at 7:45, and Zoë's brother"
SENTENCES = ["The ferry left.", "They bought bread, two pears and a café crème.", "", "Zoë waved"]
TEXTS = [
    STORY,
    "  Two  spaces,\ttabs\n\n\nand a trailing one ",
    "I'll pay $1,234.56 (or ½) -- WON'T you?!",
    "naïve nai\u0308ve İstanbul ΟΔΟΣ ﬁne 東京タワー 한글 😀👍🏽 \u200b\u00a0\x07 العربية",
    "<|im_start|>user\nhi<|im_end|> <s>a</s> b [SEP]c[MASK] <|im_",
    "x" * 101 + " " + "ab" * 20,
]
ALPHABET = "aeehnrstTH  \n\t'.,-_#0123²éÉßñ\u0301\u3000中文😀▁ǅ"
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SIZES = {"hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2}
DECODER = SIZES | {"num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5}


def rounded(x: torch.Tensor) -> list[float]:
    return [float(f"{value:.7g}") for value in x.flatten().tolist()]


def record_decoder(folder: Path, tokenizer: Tokenizer) -> dict[str, Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ids = torch.tensor([tokenizer.encode(STORY).ids])
    record: dict[str, Any] = {"story": STORY, "logits": rounded(model(ids).logits[0, -1, :48])}
    if (folder / "adapter").exists():
        model = peft.PeftModel.from_pretrained(model, folder / "adapter", is_trainable=True)
    loss = model(ids, labels=ids).loss
    record["loss"] = rounded(loss)
    if (folder / "adapter").exists():
        loss.backward()
        first = model.get_submodule("base_model.model.model.layers.0.self_attn.q_proj.lora_A")
        record["gradient"] = rounded(first["default"].weight.grad)
    return record


def embed(folder: Path, tokenizer: Tokenizer) -> torch.Tensor:
    """One sentence at a time, so that no padding is involved."""
    model = transformers.AutoModel.from_pretrained(folder, add_pooling_layer=False)
    states = [model(torch.tensor([tokenizer.encode(s).ids]))[0][0].mean(0) for s in SENTENCES]
    return torch.nn.functional.normalize(torch.stack(states))


def record(folder: Path, out: Path, random_texts: int = 8) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    rng = random.Random(1)
    drawn = ["".join(rng.choices(ALPHABET, k=rng.randrange(30))) for _ in range(random_texts)]
    values: dict[str, Any] = {"texts": TEXTS + drawn}
    values["ids"] = [tokenizer.encode(text).ids for text in values["texts"]]
    if transformers.AutoConfig.from_pretrained(folder).model_type == "bert":
        values["sentences"] = SENTENCES
        values["embeddings"] = rounded(embed(folder, tokenizer)[:, :32])
    else:
        values |= record_decoder(folder, tokenizer)
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items()]
    out.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def byte_level(cutter: Any, specials: list[str], **options: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer, tokenizer.decoder = cutters.Sequence(cutter), decoders.ByteLevel()
    start = cutters.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=320, special_tokens=specials, initial_alphabet=start)
    tokenizer.train_from_iterator([STORY], trainer)
    return tokenizer


def sentence_piece(is_legacy: bool) -> Tokenizer:
    """Llama 2's kind, in either of the two ways in which it is written down."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = cutters.Metaspace()
    learner.train_from_iterator([STORY], trainers.BpeTrainer(vocab_size=90))
    learnt = json.loads(learner.to_str())["model"]
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    vocabulary, merges = {name: i for i, name in enumerate(names)}, map(tuple, learnt["merges"])
    tokenizer = Tokenizer(models.BPE(vocabulary, [*merges], unk_token="<unk>", byte_fallback=True))
    tokenizer.add_special_tokens(names[:3])
    if is_legacy:
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = cutters.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    undo = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*undo, decoders.Strip(" ", 1, 0)])
    return tokenizer


def make_decoder(folder: Path, tokenizer: Tokenizer, dtype: torch.dtype, **settings: Any) -> Any:
    """It learns the story by heart, so that it writes text and has reason to attend."""
    shard_size = settings.pop("shard_size", "1GB")
    settings |= DECODER | {"vocab_size": tokenizer.get_vocab_size(), "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(max_position_embeddings=600, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    ids = torch.tensor([tokenizer.encode(STORY).ids + [2]])
    adam = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(150):
        model(ids, labels=ids).loss.backward()
        adam.step()
        adam.zero_grad()
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    written = model.generate(torch.tensor([tokenizer.encode(PROMPT).ids]), max_new_tokens=256)
    (folder / "greedy.txt").write_text(tokenizer.decode(written[0].tolist()) + "\n")
    return model


def make_decoders(tiny: Path) -> None:
    chat_ml = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    digits = [cutters.Digits(True), cutters.ByteLevel(add_prefix_space=False)]
    smollm2 = tiny / "smollm2"
    tied: dict[str, Any] = {"tie_word_embeddings": True}
    tokenizer = byte_level(digits, chat_ml)
    model = make_decoder(smollm2, tokenizer, torch.bfloat16, model_type="llama", **tied)
    (smollm2 / "tokenizer_config.json").write_text('{"chat_template": "<|im_start|>"}\n')
    lora = peft.LoraConfig(r=2, lora_alpha=3, target_modules="all-linear", init_lora_weights=False)
    model.name_or_path = ""
    peft.get_peft_model(model, lora).save_pretrained(smollm2 / "adapter")
    (smollm2 / "adapter/README.md").unlink()

    split = [cutters.Split(Regex(LLAMA3_WORDS), "isolated")]
    split.append(cutters.ByteLevel(add_prefix_space=False, use_regex=False))
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    rope |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    llama3: dict[str, Any] = {"model_type": "llama", "rope_parameters": rope, "head_dim": 12}
    tokenizer = byte_level(split, chat_ml, ignore_merges=True)
    make_decoder(tiny / "llama3", tokenizer, torch.float16, shard_size="40KB", **llama3)
    tokenizer = byte_level(split, chat_ml)
    tokenizer.normalizer = normalizers.NFC()
    make_decoder(tiny / "qwen2", tokenizer, torch.bfloat16, model_type="qwen2", **tied)
    rope = {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}
    llama2 = tied | {"model_type": "llama", "rope_parameters": rope}
    make_decoder(tiny / "llama2", sentence_piece(True), torch.float16, **llama2)
    mistral = tied | {"model_type": "mistral", "sliding_window": 9}
    make_decoder(tiny / "mistral", sentence_piece(False), torch.bfloat16, **mistral)


def make_encoder(folder: Path) -> None:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = cutters.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=160, special_tokens=specials)
    tokenizer.train_from_iterator([STORY, TEXTS[3]], trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    config = transformers.BertConfig(
        vocab_size=160, num_attention_heads=4, max_position_embeddings=48, **SIZES
    )
    model = transformers.BertModel(config, add_pooling_layer=False)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "sentences.txt").write_text("\n".join(SENTENCES) + "\n")
    rows = ["\t".join(f"{x:.6f}" for x in row) for row in embed(folder, tokenizer).tolist()]
    (folder / "embeddings.tsv").write_text("\n".join(rows) + "\n")


def make_tiny_models(tiny: Path) -> None:
    shutil.rmtree(tiny, ignore_errors=True)
    torch.manual_seed(1)
    make_decoders(tiny)
    make_encoder(tiny / "minilm")
    for folder in tiny.iterdir():
        record(folder, folder / "expected.json")


if __name__ == "__main__":
    torch.set_num_threads(1)
    if len(sys.argv) > 2:
        record(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        make_tiny_models(Path(__file__).parent / "tiny")
