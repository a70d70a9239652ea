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

inner='#include ["<](kernels|runtime|autodiff)/'
library=(kernels runtime autodiff)
forbid "an include names its path from the top" '#include ["<][^">]*\.\./' '^$' \
    include "${library[@]}" examples bench
forbid "public headers need only each other and libc" '#include' \
    '"(tenon/)?[a-z_]+\.h"|<std(bool|def|int|io)\.h>' include
forbid "the library needs no program" '#include ["<](test|bench|examples)/' '^$' "${library[@]}"
forbid "programs use the public headers alone" "$inner" '^$' examples bench
forbid "kernels know dtypes, not tensors" '#include ["<](runtime|autodiff|tenon)' 'tenon/dtype.h' kernels
forbid "the runtime sees kernels through three headers, and no tape" \
    '#include ["<](kernels|autodiff)/' 'kernels/(kernels|tuning|simd/float_mode).h' runtime
# A folder of the runtime includes only itself and those before it.
below=
for folder in base core engines fusion ops print optimizer benchmark; do
    below+=${below:+|}$folder
    [[ -d runtime/$folder ]] || continue
    forbid "runtime/$folder includes only $below" '#include "runtime/' "\"runtime/($below)/" \
        "runtime/$folder"
done
forbid "autodiff sees the runtime through one header" \
    '#include ["<](kernels|runtime)/' 'runtime/(internal.h|core/table/all.def)|kernels/tuning.h' autodiff
forbid "libtenon_io uses the public headers alone" "$inner" '"runtime/io/' runtime/io
forbid "the core needs nothing of libtenon_io" '#include ["<](runtime/io/|zip|yajl)' \
    '^runtime/io/' "${library[@]}"
forbid "SLEEF and BLAS stay behind their adapters" '#include ["<](sleef|cblas)\.h' \
    '^kernels/(simd/sleef\.h|matmul/blas\.c)' "${library[@]}"
forbid "the pool alone starts threads" '\b(pthread|thrd)_create\(' '^runtime/base/pool\.c' "${library[@]}"
forbid "what only Linux has stays behind runtime/base/system.h" \
    '\b(madvise|sched_[gs]etaffinity|sched_getcpu|syscall|prctl|getauxval|getrandom|mremap|memfd_create)\(|<linux/|"/(proc|sys)/|__libc_' \
    '^runtime/(base/system\.[ch]|io/)' "${library[@]}"
forbid "the library never aborts, exits or prints unasked" \
    '\b(abort|_?[Ee]xit|assert|perror|printf|puts)\(|\bstderr[,)]' '^$' "${library[@]}"
forbid "ISA conditionals belong in kernels/simd" \
    '#.*(TARGET_|__AVX|__SSE|__ARM_NEON|__x86_64__|__aarch64__)' '^kernels/simd/' "${library[@]}"
forbid "memory has one entry point" '\b(malloc|calloc|realloc|aligned_alloc|posix_memalign|qsort)\(' \
    '^runtime/(base/system_allocator.c|io/)' "${library[@]}"
for header in include/tenon/*.h; do
    "${CC:-cc}" -std=c11 -fsyntax-only -x c "$header" || status=1
done
exit $status
