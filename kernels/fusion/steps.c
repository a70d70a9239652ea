/* Finds a kernel's steps. Each set is an entry in a linker section, and is hashed by its kernel. */
#include "kernels/fusion/slots.h"

extern const kernel_steps first_steps[] __asm__("__start_kernel_steps");
extern const kernel_steps last_steps[] __asm__("__stop_kernel_steps");

enum { INDEX_BITS = 10, INDEX_SIZE = 1 << INDEX_BITS };

static const kernel_steps *by_kernel[INDEX_SIZE];

static const kernel_steps **entry_for(map_kernel *kernel) {
    size_t at = (uint64_t)(uintptr_t)kernel * 0x9E3779B97F4A7C15 >> (64 - INDEX_BITS);
    while (by_kernel[at] && by_kernel[at]->kernel != kernel) at = (at + 1) % INDEX_SIZE;
    return &by_kernel[at];
}

void index_steps(void) {
    size_t room = INDEX_SIZE - 1; /* a search ends at an empty entry */
    for (const kernel_steps *steps = first_steps; steps < last_steps && room; steps++, room--)
        *entry_for(steps->kernel) = steps;
}

const kernel_steps *steps_of(map_kernel *kernel) { return *entry_for(kernel); }
