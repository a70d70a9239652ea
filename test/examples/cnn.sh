#!/bin/sh
# The convolutional network on a tiny data set: learning, resuming, and bad input.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"
whole=$work/whole.safetensors
paused=$work/paused.safetensors

train() { run --data "$data" --epochs 12 "$@"; }
differ() { ! cmp -s "$1" "$2"; }
trained_no_more() { ended_with 'test accuracy 100\.0%' && ! grep -q '^epoch' "$work/out"; }

make_data
train --checkpoint "$whole"
check "learns" ended_with 'test accuracy 100\.0%'
finish_if_brief

train --checkpoint "$paused" --stop-after 5
check "reports each epoch" printed '^epoch 5/12  loss [0-9.]+  [0-9.]+ s$'
check "pauses" differ "$whole" "$paused"
train --checkpoint "$paused"
check "resumes" printed '^resumed after epoch 5$'
check "a resumed run is the uninterrupted one" cmp -s "$whole" "$paused"
train --checkpoint "$paused"
check "a finished run is only tested" trained_no_more

head -c 5000 "$whole" | tee "$paused" >"$work/damaged"
train --checkpoint "$paused"
check "refuses a damaged checkpoint" complained 1 "$paused"
check "and leaves it alone" cmp -s "$paused" "$work/damaged"
train --checkpoint "$work/absent/run.safetensors"
check "refuses an unwritable path before training" complained 1 "$work/absent"
train --checkpoint "$work/run.pt"
check "refuses another format before training" complained 1 ".safetensors"

rm "$data/train-labels-idx1-ubyte"
train
check "names a missing file" complained 1 "train-labels-idx1-ubyte.gz: cannot open"
refuses_arguments "--stop-after takes a whole number" --stop-after 0
refuses_arguments "no value for '--checkpoint'" --checkpoint
finish
