#!/bin/sh
# The first program.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

capture "$programs/hello"
check "prints 2x" ended_with '\[2\. 4\. 6\.\]'
finish
