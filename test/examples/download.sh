#!/bin/sh
# examples/download.sh, against a hub of tiny models that this script serves on the loopback address.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

tiny=$(dirname "$0")/../models/tiny
files=$work/hub/tiny/llama3/resolve/main
mkdir -p "$(dirname "$files")" && cp -r "$tiny/llama3" "$files"
python3 -u -m http.server 0 --bind 127.0.0.1 --directory "$work/hub" >"$work/server" 2>&1 &
server=$!
trap 'kill "$server"; rm -rf "$work"' EXIT
for _ in $(seq 100); do
    port=$(sed -n 's/^Serving HTTP on .* port \([0-9]*\).*/\1/p' "$work/server")
    [ -z "$port" ] || break
    sleep 0.1
done

download() {
    capture env no_proxy=127.0.0.1 HF_TOKEN= HF_ENDPOINT="http://127.0.0.1:${port:?}/" \
        "$programs/download.sh" "$1" "$work/a model"
}
arrived() {
    [ "$status" -eq 0 ] && [ "$(cat "$work/out")" = "$work/a model" ] &&
        diff -r -x .downloaded -x expected.json -x greedy.txt "$tiny/llama3" "$work/a model"
}

download tiny/absent
check "an unknown name" complained 1 "has no model tiny/absent"
download ../up
check "a path" complained 1 "is not a model's name"
mv "$files"/model-00002-* "$work"
download tiny/llama3
check "a missing shard" complained 1 "lacks model-00002-"
mv "$work"/model-00002-* "$files"
download tiny/llama3
check "the next run fetches the rest" arrived
sed 's|"model-00002|"../model-00002|' "$tiny/llama3/model.safetensors.index.json" >"$files/model.safetensors.index.json"
download tiny/llama3
check "a whole folder is left alone" arrived
rm -r "$work/a model"
download tiny/llama3
check "a shard stays inside the folder" complained 1 "not a plain name"
finish
