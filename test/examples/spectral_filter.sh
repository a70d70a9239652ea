#!/bin/sh
# The real-time filter, on its test signal and on streams.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

run
check "removes the hum and the whistle" ended_with 'signal to noise: -15 dB before, ([89]|1[0-9])[0-9] dB after'
used=$(sed -n 's/.* and \([0-9]*\) KiB.*/\1/p' "$work/out")
run --reserve "$used"
check "fits in the reserve that it reports" printed 'signal to noise'
run --block 509
check "takes a block of a prime length" ended_with '.* before, ([89]|1[0-9])[0-9] dB after'
run --low 0 --high 24000
check "changes nothing with every frequency passed" ended_with '.* -15 dB before, -15 dB after'
run --reserve 4
check "fails cleanly in too small a reserve" complained 1 'real-time reserve'
run --low 500 --high 400
check "refuses an empty band" complained 1 '--low is above --high'
refuses_arguments --block --block 0

# One impulse of 1.0, in a stream that ends within a block.
{ zeros 2 && printf '\200\077' && zeros 96; } >"$work/impulse"
run --pipe --block 4 --low 0 --high 24000 <"$work/impulse"
rounded=$(od -An -v -tf4 "$work/out" | awk '{ for (i = 1; i <= NF; i++) printf "%d", $i + 0.5 }')
check "delays a stream by three blocks" [ "$rounded" = 0000000000001000000000000 ]
zeros 6 >"$work/cut"
run --pipe <"$work/cut"
check "refuses a stream that ends within a sample" complained 1 'raw f32'
finish
