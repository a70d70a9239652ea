/* Loops that do nothing but use the machine, which give the roofline of a benchmark. */
#ifndef KERNELS_PROBE_SLOTS_H
#define KERNELS_PROBE_SLOTS_H

#include "kernels/signatures.h"

enum { PROBE_BLOCK = 1024 };

/* Both sizes count blocks of aligned memory. */
typedef struct {
    const char *from;
    char *to;
    size_t read_blocks, written_blocks;
    bool interleaved; /* read a block's quarters from four places, which memory may serve faster */
    bool streaming;   /* write past the caches */
} traffic;

typedef struct {
    /* Reads and writes at the same relative pace. Returns what it read, folded. */
    unsigned (*move)(const traffic *job);
    /* Runs independent f32 multiply-adds, and returns a value that depends on them all. */
    float (*multiply_add)(long rounds);
    int flops_per_round;
} probe_kernels;

extern probe_kernels probe_slots[DTYPE_COUNT];

#endif
