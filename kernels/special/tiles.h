/* The loop of the functions of one or two parameters and a point, which compute both f32 and f64 in
 * f64. */
#ifndef KERNELS_SPECIAL_TILES_H
#define KERNELS_SPECIAL_TILES_H

#include "kernels/loops/ahead.h"

enum { TILE = 128, TILE_STEP = 4 * LANES };

/* Operands, padded to whole steps. */
typedef struct {
    lane a[TILE], b[TILE], x[TILE];
    size_t count;
    tn_dtype dtype;
    lane tolerance;
} tile;

typedef void tile_fn(const tile *in, lane *out);

static void pad(lane *operand, size_t count) {
    for (size_t i = count; i % TILE_STEP; i++) operand[i] = 1;
}

static void read_operand(lane *to, const map_run *run, int input, size_t at, size_t count,
                         tn_dtype dtype) {
    const f32 *singles = run->in[input];
    const f64 *doubles = run->in[input];
    if (run->scalars >> input & 1) {
        const lane value = dtype == TN_F32 ? *singles : *doubles;
        for (size_t i = 0; i < count; i++) to[i] = value;
    } else if (dtype == TN_F32) {
        for (size_t i = 0; i < count; i++) to[i] = singles[at + i];
        prefetch_span((const lane *)(singles + at), TILE / 2, TILE / 2);
    } else {
        memcpy(to, doubles + at, count * sizeof *to);
        prefetch_span(doubles + at, TILE, TILE);
    }
    pad(to, count);
}

static __attribute__((noinline)) const char *map_tiles(const map_run *run, int arity,
                                                       tn_dtype dtype, tile_fn *function) {
    tile in;
    in.dtype = dtype;
    in.tolerance = dtype == TN_F32 ? 0x1p-31 : 0x1p-54;
    for (size_t at = 0; at < run->count; at += TILE) {
        lane results[TILE];
        const size_t count = smaller(TILE, run->count - at);
        char *out = (char *)run->out + at * (dtype == TN_F32 ? sizeof(f32) : sizeof(f64));
        in.count = count;
        read_operand(in.a, run, 0, at, count, dtype);
        if (arity == 3) read_operand(in.b, run, 1, at, count, dtype);
        read_operand(in.x, run, arity - 1, at, count, dtype);
        function(&in, results);
        if (dtype == TN_F32)
            for (size_t i = 0; i < count; i++) ((f32 *)out)[i] = (f32)results[i];
        else
            memcpy(out, results, count * sizeof *results);
    }
    return NULL;
}

#endif
