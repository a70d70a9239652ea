#!/bin/sh
# The graph network. One node's features allow an accuracy of 49% at best.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

capture "$programs/graph"
check "says that the graph is generated" printed '^a generated graph'
check "learns from features alone" printed 'without the edges (4[0-9]|5[01])\.[0-9]%'
check "learns far more from the edges" ended_with 'accuracy with the edges (8[5-9]|9[0-9])\.[0-9]%'
finish
