/* Rotary position embedding, for floating-point dtypes. */
#ifndef TENON_ROTARY_H
#define TENON_ROTARY_H

#include "base.h"

TN_BEGIN_API

/* Which two elements of a row make pair i. */
typedef enum {
    TN_ROTARY_HALVES = 0,     /* i and i + pairs, as in Hugging Face's Llama and GPT-NeoX */
    TN_ROTARY_INTERLEAVED = 1 /* 2 i and 2 i + 1, as in RoFormer and GPT-J */
} tn_rotary_pairing;

/* Turns each pair (a, b) of x [..., depth] into (a cos - b sin, a sin + b cos). The tables have one
 * shape, [..., pairs], whose leading axes broadcast to those of x: [time, pairs] for x [heads,
 * time, depth], and [time, 1, pairs] for x [time, heads, depth]. Elements from 2 pairs on are
 * copied. */
tn_tensor *tn_rotary_embedding(tn_tensor *x, tn_tensor *cosines, tn_tensor *sines,
                               tn_rotary_pairing pairing);

/* The usual angles, p base^(-i / pairs) at [p, i], as f64 [positions, pairs]. `base` is finite and
 * at least 1. Take their cosines and sines before casting, or far positions lose their precision.
 */
tn_tensor *tn_rotary_angles(int64_t positions, int64_t pairs, double base);

TN_END_API

#endif
