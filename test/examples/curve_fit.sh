#!/bin/sh
# The curve fit, against SciPy's curve_fit on the same readings.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

capture "$programs/curve_fit"
check "finds the least squares" ended_with 'degrees = 20\.0412 \+ 70\.0898 exp\(-0\.120446 minutes\)'
check "converges as fast as only second derivatives allow" [ "$(grep -c ^step "$work/out")" -le 8 ]
finish
