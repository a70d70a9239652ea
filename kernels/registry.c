/* Fills the kernel table of an ISA from the files compiled for it. */
#include "kernels/registry.h"

extern const kernel_file first_file[] __asm__("__start_kernel_files");
extern const kernel_file last_file[] __asm__("__stop_kernel_files");

const kernel_set *active_kernels;
isa active_isa;

bool kernels_available(isa wanted) {
    if (!processor_runs(wanted)) return false;
    for (const kernel_file *file = first_file; file < last_file; file++)
        if (file->target == wanted) return true;
    return false;
}

void kernels_activate(isa wanted) {
    static kernel_set tables[ISA_COUNT][DTYPE_COUNT];
    for (const kernel_file *file = first_file; file < last_file; file++) {
        if (file->target != wanted) continue;
        for (tn_dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            tables[wanted][dtype].dtype = dtype;
            if (dtype_in(dtype, file->served)) file->provide(&tables[wanted][dtype]);
        }
    }
    active_kernels = tables[wanted];
    active_isa = wanted;
}
