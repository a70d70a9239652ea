#!/bin/sh
# The LoRA example: its loss falls on a quantized base, and `llama` then writes the new text.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

model=$(dirname "$0")/../models/tiny/smollm2
text=$work/text.txt
adapter=$work/adapter

# verse LINE_END
verse() { for _ in $(seq 12); do printf 'The wind left the mill and the pears.%b' "$1"; done; }

train() { run --model "$model" --text "$text" --save "$adapter" --context 32 "$@"; }
loss_halved() {
    printed '^saved the adapter' && awk '/^step/ { last = $4; if (!first) first = $4 } END { exit !(last < first / 2) }' "$work/out"
}
same_adapter() { printed '^saved' && cmp -s "$adapter/adapter_model.safetensors" "$work/plain"; }
wrote() { [ "$status" -eq 0 ] && grep -Fq -- "$1" "$work/out"; }

verse '\n' >"$text"
train --bits 4 --steps 150 --rate 0.02
check "the loss falls" loss_halved
capture "$programs/llama" --model "$model" --bits 4 --adapter "$adapter" --prompt "The wind left" \
    --temperature 0 --tokens 20
check "the adapter holds what it learnt" wrote "The wind left the mill and the"
finish_if_brief

train --steps 2
cp "$adapter/adapter_model.safetensors" "$work/plain"
{ printf '\357\273\277' && verse '\r\n'; } >"$text"
train --steps 2
check "a byte order mark and CRLF change nothing" same_adapter
printf '12' >"$text"
train --steps 1
check "the least text" printed '^text: 2 tokens, in batches of 2 by 1;'
train --save "$text"
check "a bad place to save is refused before training" complained 1 "$text: Not a directory"
: >"$text"
train
check "an empty text" complained 1 "too short"
printf 'one\ncaf\351\n' >"$text"
train
check "Latin-1" complained 1 "line 2 is not UTF-8 text (byte 0xE9)"
truncate -s $((64 * 1024 * 1024 + 1)) "$text"
train
check "a large text" complained 1 "larger than the limit of 64 MiB"

refuses_arguments "--save" --model "$model" --text "$text"
finish
