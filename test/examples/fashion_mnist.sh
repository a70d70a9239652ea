#!/bin/sh
# The MLP: on a tiny data set, on the real one, on damaged files and with bad arguments.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"
images=$data/train-images-idx3-ubyte
labels=$data/train-labels-idx1-ubyte

drew_no_bar() { printed . && ! grep -q "$(printf '\r')" "$work/out"; }
advised() { complained 1 "$1" && complained 1 "make setup"; }

# refuses_data MESSAGE: runs on the damaged data, then restores it.
refuses_data() {
    run --epochs 1 --data "$data"
    check "$1" advised "$1"
    make_data
}

make_data
run --epochs 30 --data "$data"
check "learns from plain files smaller than a batch" ended_with 'test accuracy 100\.0%'
finish_if_brief

run --epochs 1
check "one epoch reaches 80%" ended_with 'test accuracy [89][0-9]\.[0-9]%'
check "names the ISA and threads" printed 'ISA (avx512|avx2|neon|portable), threads [1-9]'
check "reports the epoch" printed '^epoch +1/1  loss 0\.[0-9]+  [0-9.]+ s$'
check "draws no bar in a file" drew_no_bar

rm -r "$data"
refuses_data "$images.gz: cannot open"
rm "$data/t10k-labels-idx1-ubyte"
refuses_data "$data/t10k-labels-idx1-ubyte.gz: cannot open"
rm "$images" && mkdir "$images"
refuses_data "$images: cannot read"

for bytes in 1 2358 2368; do # into the pixels, into the header, and everything
    drop_last "$images" "$bytes"
    refuses_data "$images: truncated"
done
for bytes in 1 8 20; do # into the trailer, all of it, and into the compressed data
    gzip "$images" && drop_last "$images.gz" "$bytes"
    refuses_data "$images.gz: truncated"
done
gzip "$images" && drop_last "$images.gz" 8
printf '\001\002\003\004\100\011\000\000' >>"$images.gz" # a wrong CRC, and the right length
refuses_data "$images.gz: corrupt: the compressed data or its checksum is wrong"
zeros 1 >>"$images"
refuses_data "$images: corrupt: more data than its header declares"

cp "$labels" "$images"
refuses_data "$images: wrong magic number 0x00000801, expected 0x00000803"
for count in 0 1000001 4294967295; do
    numbers 2051 "$count" 28 28 >"$images"
    refuses_data "$images: declares $count examples, expected 1 to 1000000"
done
numbers 2051 3 28 4294967295 >"$images"
refuses_data "$images: declares an image side of 4294967295, expected 28"
{ numbers 2049 2 && zeros 2; } >"$labels"
refuses_data "$labels: 2 labels for the 3 images of $images"
{ numbers 2049 3 && printf '\011\012\000'; } >"$labels"
refuses_data "$labels: example 1 has label 10, expected 0 to 9"

run --epochs 1 --data "$data" --save "$work/none/mlp.npz"
check "reports a failed save" failed_with "$work/none/mlp.npz"

run --help
check "--help" printed '^usage: fashion_mnist'
refuses_arguments "unknown argument '--fast'" --fast
refuses_arguments "no value for '--epochs'" --epochs
refuses_arguments "no value for '--data'" --data ''
for epochs in 0 -1 2x 1.5 10001 99999999999999999999; do
    refuses_arguments "from 1 to 10000, not '$epochs'" --epochs "$epochs"
done

finish
