#!/bin/sh
# Downloads the files of a Hugging Face model that the examples read, and prints their folder.
#   download.sh OWNER/NAME [FOLDER]
# FOLDER is build/models/OWNER/NAME by default. Files that are there already are kept. HF_ENDPOINT
# names another hub, and HF_TOKEN opens a gated model.
set -eu

die() {
    printf 'download: %s\n' "$*" >&2
    exit 1
}

if [ $# -lt 1 ] || [ $# -gt 2 ] || [ "$1" = --help ]; then
    echo "usage: $0 OWNER/NAME [FOLDER]" >&2
    exit 2
fi
name=$1
folder=${2:-build/models/$name}
hub=${HF_ENDPOINT:-https://huggingface.co}
case $name in
'' | *[!A-Za-z0-9._/-]* | *..* | [/.-]* | */*/*) die "'$name' is not a model's name, such as HuggingFaceTB/SmolLM2-135M-Instruct" ;;
esac
command -v curl >/dev/null || die "curl is missing: run \`make setup\`"

# fetch FILE: fails if the model has no such file, and exits after any other trouble. A file takes its
# name only once it is whole. The token goes through a pipe, where `ps` does not show it.
fetch() {
    [ ! -e "$folder/$1" ] || return 0
    progress=--silent
    case $1 in *.safetensors) [ ! -t 2 ] || progress=--progress-bar ;; esac
    code=$(printf '%s' "${HF_TOKEN:+Authorization: Bearer $HF_TOKEN}" |
        curl "$progress" --show-error --location --retry 2 --connect-timeout 30 --header @- \
            --write-out '%{http_code}' --output "$part" --url "${hub%/}/$name/resolve/main/$1") ||
        die "cannot download $1 from $hub"
    case $code in
    200) ;;
    404) return 1 ;;
    401 | 403) die "$hub refuses $name (HTTP $code): check the name, or if the model is gated, accept its terms and set HF_TOKEN" ;;
    *) die "$hub answers HTTP $code for $1 of $name" ;;
    esac
    if ! mkdir -p -- "$(dirname -- "$folder/$1")" || ! mv -- "$part" "$folder/$1"; then exit 1; fi
    echo "download: $folder/$1" >&2
}

fetch_shards() {
    grep -o '"[^"]*\.safetensors"' "$folder/model.safetensors.index.json" | tr -d '"' | sort -u |
        while read -r shard; do
            case $shard in *[!A-Za-z0-9._-]*) die "$name: its index names the file '$shard', which is not a plain name" ;; esac
            fetch "$shard" || die "$name lacks $shard, which its index names"
        done
}

# The mark spares a later run from asking again for the files that the model lacks.
if [ ! -e "$folder/.downloaded" ]; then
    mkdir -p -- "$folder"
    part=$folder/.part.$$
    trap 'rm -f -- "$part"' EXIT
    trap 'exit 1' HUP INT TERM
    fetch config.json || die "$hub has no model $name with a config.json"
    for file in tokenizer.json tokenizer_config.json generation_config.json chat_template.jinja \
        sentence_bert_config.json 1_Pooling/config.json 2_Dense/config.json; do
        fetch "$file" || true
    done
    if ! fetch model.safetensors; then
        fetch model.safetensors.index.json || die "$name has no weights in the safetensors format"
        fetch_shards
    fi
    : >"$folder/.downloaded"
fi
printf '%s\n' "$folder"
