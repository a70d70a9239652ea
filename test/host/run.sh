#!/usr/bin/env bash
# Hosts that need a process of their own. $1: the build folder, $2: the setting of BLAS
set -euo pipefail
build=$(realpath "$1")
programs=$build/host

die() {
    echo "host test: $1" >&2
    exit 1
}

# The program has AddressSanitizer, and the library has not.
"$programs/misuse" none || die "AddressSanitizer objects to a program without a mistake"
for mistake in release-twice release keep add reshape matmul concat clip assign tape shape print data; do
    report=$(ASAN_OPTIONS=symbolize=0 "$programs/misuse" $mistake 2>&1) || true
    [[ $report == *heap-use-after-free* ]] || die "the mistake '$mistake' goes unreported"
done

for plugin in shared static; do
    "$programs/loader" "$programs/$plugin.so" || die "the $plugin plugin does not survive dlclose"
done

# Under the first cap, merely linking to OpenBLAS ends in SIGINT, and under the second in a hang.
for kibibytes in 50000 120000; do
    (ulimit -s 8192 -v $kibibytes && timeout 100 "$programs/loader" "$programs/shared.so") ||
        die "a program fails under a cap of $kibibytes KiB"
done

serial=/usr/lib/$($CC -print-multiarch)/openblas-serial
if [[ $2 == none ]]; then
    ! grep -q libopenblas "$build/libtenon.so" || die "BLAS=none still names OpenBLAS"
elif [[ -d $serial ]]; then
    LD_LIBRARY_PATH=$serial TENON_TEST_SERIAL=1 CK_RUN_CASE=only_the_build_with_locks_is_called \
        "$programs/suites" || die "the serial OpenBLAS is not avoided"
else
    echo "host test: skipped the serial OpenBLAS, which 'make setup-test' installs"
fi
echo "host test: passed"
