/* How compiled kernel files make themselves known: each leaves one entry in a linker section. */
#ifndef KERNELS_REGISTRY_H
#define KERNELS_REGISTRY_H

#include "kernels/signatures.h"
#include "kernels/simd/processor.h"

typedef struct {
    isa target;
    dtype_set served;
    void (*provide)(tn_dtype dtype);
} kernel_file;

#define KERNEL_FILE_SECTION __attribute__((used, section("kernel_files"), aligned(8)))

#endif
