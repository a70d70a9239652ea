#!/bin/sh
# The Gaussian process. Its readings have a noise of 0.2.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

has() { [ "$(grep -c "^<$2 " "$work/fit.svg")" -eq "$1" ]; }
is_whole() { [ "$(tail -n 1 "$work/fit.svg")" = '</svg>' ] && ! grep -Eq 'nan|inf' "$work/fit.svg"; }

run --svg "$work/fit.svg"
check "says where the picture is" ended_with "drew .*/fit\.svg"
check "draws every reading" has 80 circle
check "draws the mean and the true curve" has 2 polyline
check "draws the band" has 1 polygon
check "finishes the picture" is_whole
finish_if_brief

run --points 400 --seed 2 --svg "$work/fit.svg"
check "converges" printed '^[0-9]{1,2} steps of L-BFGS, to a gradient of (1e-06|.e-(0[7-9]|1.))'
check "finds the noise" printed 'noise 0\.(1[89]|2[01])'
check "has an honest band" printed 'holds (8[5-9]|9[0-9]|100)% of the true curve'

run --points 10 --svg "$work/fit.svg"
check "copes with few readings" is_whole

run --svg "$work/missing/fit.svg"
check "names a file that it cannot create" failed_with "missing/fit.svg: No such file"
run --svg /dev/full
check "notices a full disk" failed_with "No space left"
refuses_arguments "--points" --points 5
finish
