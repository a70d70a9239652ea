#!/bin/sh
# The embedding example: a padded batch gives the vectors that PyTorch gives each sentence alone.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

model=$(dirname "$0")/../models/tiny/minilm
text=$work/text.txt

# matches FILE
matches() {
    printed . && [ "$(wc -w <"$work/out")" -eq "$(wc -w <"$1")" ] && paste "$work/out" "$1" |
        awk '{ for (i = 1; i <= NF / 2; i++) if (!(($i - $(i + NF / 2)) ^ 2 < 1e-10)) exit 1 }'
}
warned() { [ "$status" -eq 0 ] && grep -Fq -- "$1" "$work/err"; }
saved() { [ "$status" -eq 0 ] && head -c 100 "$1" | grep -aq '(4, 32)'; }

run --model "$model" --text "$model/sentences.txt"
check "the vectors are PyTorch's" matches "$model/embeddings.tsv"
finish_if_brief

for _ in $(seq 9); do sed 's/$/\r/' "$model/sentences.txt"; done >"$text"
for _ in $(seq 9); do cat "$model/embeddings.tsv"; done >"$work/expected"
run --model "$model" --text "$text"
check "so they are over two batches, and with CRLF" matches "$work/expected"
run --model "$model" --text "$model/sentences.txt" --query "ZOE waved" --top 1
check "it finds the nearest" ended_with ' 1.0000  Zoë waved'
run --model "$model" --text "$model/sentences.txt" --save "$work/vectors.npy"
check "it saves them" saved "$work/vectors.npy"
seq 100 | tr '\n' ' ' >"$text"
run --model "$model" --text "$text"
check "it says that it cut a sentence" warned "cut 1 of the sentences to the model's 48 tokens"

cp -r "$model" "$work/model" && mkdir "$work/model/1_Pooling"
echo '{"pooling_mode_mean_tokens": false}' >"$work/model/1_Pooling/config.json"
run --model "$work/model" --text "$text"
check "another pooling" complained 1 "only the mean or the first token"
run --model "$model/../qwen2" --text "$text"
check "another model" complained 1 "its model_type is 'qwen2', and this program runs bert"
: >"$text"
run --model "$model" --text "$text"
check "an empty file" complained 1 "$text: empty"

refuses_arguments "--model"
finish
