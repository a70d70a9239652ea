#!/bin/sh
# DLPack with NumPy, and with PyTorch if $PYTHON has it. The library is in $LIBRARY_DIR.
# shellcheck source=test/examples/support/common.sh
. "$(dirname "$0")/support/common.sh"

python=${PYTHON:-python3}
"$python" -c 'import numpy; numpy.ones(1).__dlpack__(max_version=(1, 0))' 2>/dev/null ||
    skip "it needs NumPy 2.1 or later"

# shares_with PEER
shares_with() {
    capture "$python" "$programs/dlpack.py" "$LIBRARY_DIR/libtenon.so" "$1"
    check "$1 sees a write to its memory" printed ': \[\[0.0, 11.0, 2.0\], \[3.0, 14.0, 5.0\]\]$'
    check "Tenon sees $1's write there" printed ': \[9.0, 196.0\]$'
    check "both see writes to Tenon's memory" printed ': \[10.0, 1.0\]$'
    check "$1 keeps the export alive" printed '^Tenon keeps 8 bytes'
    check "$1 frees the export" printed '^and 0 once'
}

shares_with numpy
check "a read-only array stays so" ended_with 'Tenon refuses to write: assign_add: .* read-only.*'
finish_if_brief

if "$python" -c 'import torch' 2>/dev/null; then shares_with torch; fi
finish
