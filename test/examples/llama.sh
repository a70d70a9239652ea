#!/bin/sh
# The Llama example: it writes what PyTorch writes, and says why it refuses a folder.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

tiny=$(dirname "$0")/../models/tiny
model=$work/model
prompt="The ferry left at 7:45, and Zoë's brother"

reported() { [ "$status" -eq 0 ] && grep -Eq -- "$1" "$work/err"; }
wrote() { reported '^read [0-9]+ tokens at [0-9.]+ tokens a second' && cmp -s "$work/out" "$1"; }
differs_from() { reported '^read' && ! cmp -s "$work/out" "$1"; }

fresh_copy() { rm -rf "$model" && cp -r "$tiny/${1:-smollm2}" "$model"; }

# edit FILE SED_SCRIPT: in a fresh copy.
edit() { fresh_copy && sed "$2" "$tiny/smollm2/$1" >"$model/$1"; }

# refuses CAUSE [ARGUMENT...]
refuses() {
    cause=$1
    shift
    run --model "$model" --prompt "$prompt" "$@"
    check "$cause" complained 1 "$cause"
}

for name in smollm2 llama2 llama3 mistral qwen2; do
    run --model "$tiny/$name" --prompt "$prompt" --temperature 0
    check "$name writes what PyTorch does" wrote "$tiny/$name/greedy.txt"
done
for bits in 8 4; do
    run --model "$tiny/smollm2" --prompt "$prompt" --temperature 0 --bits $bits
    check "so it does in $bits bits" wrote "$tiny/smollm2/greedy.txt"
done
finish_if_brief

fresh_copy
run --model "$model" --prompt "$prompt" --temperature 5 --tokens 30
cp "$work/out" "$work/first"
run --model "$model" --prompt "$prompt" --temperature 5 --tokens 30
check "a seed repeats" wrote "$work/first"
run --model "$model" --prompt "$prompt" --temperature 5 --tokens 30 --seed 2
check "another differs" differs_from "$work/first"
run --model "$model" --prompt "$prompt" --system "Be brief." --tokens 1
check "it chats" reported 'wrote [01];'
run --model "$model" --prompt "$(zeros 598 | tr '\0' 7)" --temperature 100 --top-k 0 --top-p 1
check "it stops at the end of the context" reported '^read 598 .* wrote [012]'
{ printf '\357\273\277' && sed 's/$/\r/' "$tiny/smollm2/config.json"; } >"$model/config.json"
run --model "$model" --prompt "$prompt" --temperature 0
check "a byte order mark and CRLF change nothing" wrote "$tiny/smollm2/greedy.txt"

refuses "the prompt has 600 tokens" --prompt "$(zeros 600 | tr '\0' 7)"
refuses "not UTF-8 text (byte 0xE9)" --prompt "$(printf 'caf\351')"
refuses "8 or 4 bits, not 5" --bits 5
refuses "adapter_config.json: No such file" --adapter "$work/none"
rm "$model/tokenizer_config.json"
refuses "it has no chat template" --chat
echo '{{ messages }}' >"$model/chat_template.jinja"
refuses "no known layout" --chat
drop_last "$model/model.safetensors" 100
refuses "model.safetensors"
mv "$model/model.safetensors" "$model/pytorch_model.bin"
refuses "pytorch_model.bin is a pickle"
rm "$model/config.json"
refuses "it has no config.json"
rm -r "$model"
refuses "there is no such folder"
fresh_copy minilm
refuses "its model_type is 'bert'"
fresh_copy llama3
refuses "calls for" --adapter "$tiny/smollm2/adapter"
rm "$model"/model-00002-*
refuses "model-00002-"
fresh_copy && rm "$model/tokenizer.json"
refuses "tokenizer.json: No such file"
edit config.json 's/"hidden_size": 32/"hidden_size": 64/'
refuses "model.embed_tokens.weight is bf16 [320, 32], but the configuration calls for [320, 64]"
edit config.json 's/"num_hidden_layers": 2/"num_hidden_layers": 3/'
refuses "its weights lack model.layers.2."
edit config.json '/"vocab_size"/s/320/-1/'
refuses "vocab_size must be a whole number"
edit config.json 's/"silu"/"relu"/'
refuses "hidden_act is 'relu'"
edit config.json 's/"default"/"yarn"/'
refuses "the rotary scaling 'yarn' is not supported"
edit config.json '1s/{/{"quantization_config": {},/'
refuses "already quantized"
edit config.json '1s/{//'
refuses "config.json: not a JSON object"
zeros 100000 | tr '\0' '[' >"$model/config.json"
refuses "nested too deeply"
edit tokenizer.json 's/"BPE"/"Unigram"/'
refuses "tokenizer.json: only BPE and WordPiece"
edit tokenizer.json 's/"Digits"/"UnicodeScripts"/'
refuses "'UnicodeScripts' step is not supported"

refuses_arguments "--prompt" --model "$model"
refuses_arguments "--top-p takes a number from 0 to 1" --top-p nan
finish
