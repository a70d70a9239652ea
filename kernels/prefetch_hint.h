/* For kernels that pass over the same elements several times. Memory would be idle during all but
 * one of the passes, so the others prefetch what comes next. */
#ifndef KERNELS_PREFETCH_HINT_H
#define KERNELS_PREFETCH_HINT_H

#include <stddef.h>
#include <stdint.h>

/* While element i of a block is worked on, element i of these is fetched. They need not exist. */
typedef struct {
    uintptr_t input, second_input, output;
    size_t size; /* of an element there */
} prefetch_hint;

static inline __attribute__((always_inline)) void prefetch_address(uintptr_t address) {
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* The elements `distance` on from these. */
static inline prefetch_hint hint_after(const void *input, const void *second_input,
                                       const void *output, size_t size, size_t distance) {
    return (prefetch_hint){(uintptr_t)input + distance * size,
                           (uintptr_t)(second_input ? second_input : input) + distance * size,
                           (uintptr_t)(output ? output : input) + distance * size, size};
}

#endif
