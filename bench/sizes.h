/* Sizes and shapes as the command line spells them. */
#ifndef BENCH_SIZES_H
#define BENCH_SIZES_H

#include <tenon.h>

/* Reads digits and an optional k (1024) or m (1024^2), and moves `text` on. -1 if it cannot. */
int64_t read_size(const char **text);

/* Reads `scalar`, or sizes joined by x with an optional T for a transposed view, up to a space or
 * the end. Moves `text` past the space. */
bool read_shape(const char **text, tn_shape *shape, bool *transposed);

#endif
