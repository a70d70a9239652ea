#!/usr/bin/env bash
# Checks that each layer includes only what docs/architecture.md allows it, and that each public
# header compiles alone.
set -uo pipefail
status=0

# forbid REASON PATTERN ALLOWED PATH...: no line may match PATTERN unless it matches ALLOWED.
forbid() {
    if grep -rnE --include='*.[ch]' "$2" "${@:4}" | grep -vE "$3"; then
        echo "^ $1" >&2
        status=1
    fi
}

inner='#include "(kernels|runtime|autodiff)/'
forbid "public headers stand alone" "$inner" '^$' include
forbid "programs use the public headers alone" "$inner" '^bench/probe.isa.c' examples bench
forbid "kernels know dtypes, not tensors" '#include "(runtime|autodiff|tenon)' 'tenon/dtype.h' kernels
forbid "the runtime sees kernels through one header, and no tape" \
    '#include "(kernels|autodiff)/' 'kernels/kernels.h' runtime
forbid "autodiff sees the runtime through one header" \
    '#include "(kernels|runtime)/' 'runtime/(observer.h|table/all.def)' autodiff
forbid "libtenon_io uses the public headers alone" "$inner" '"runtime/io/' runtime/io
forbid "the core needs nothing of libtenon_io" '#include ["<](runtime/io/|zip|jansson)' \
    '^runtime/io/' kernels runtime autodiff
forbid "ISA conditionals belong in kernels/simd" \
    '#.*(TARGET_|__AVX|__SSE|__ARM_NEON|__x86_64__|__aarch64__)' '^kernels/simd/' kernels runtime autodiff
forbid "memory has one entry point" '\b(malloc|calloc|realloc|aligned_alloc|posix_memalign)\(' \
    '^runtime/(memory.c|io/)' kernels runtime autodiff
for header in include/tenon/*.h; do
    "${CC:-cc}" -std=c11 -fsyntax-only -x c "$header" || status=1
done
exit $status
