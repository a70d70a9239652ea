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

/* Nothing names an entry, so a linker that collects unused sections must be told to keep it. */
#if __has_attribute(retain)
#define LISTED_IN(name) __attribute__((used, retain, section(name), aligned(8)))
#else
#define LISTED_IN(name) __attribute__((used, section(name), aligned(8)))
#endif

#define KERNEL_FILE_SECTION LISTED_IN("kernel_files")

#endif
