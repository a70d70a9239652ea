/* The entry points for the greatest and the least element, from the including file's `rows` and
 * `columns`, which take an order. */
#ifndef KERNELS_REDUCE_BOTH_ORDERS_H
#define KERNELS_REDUCE_BOTH_ORDERS_H

#include "kernels/reduce/order.h"

SHARED_LOOP void rows(reduce_state state, const reduce_block *block, vec order);
SHARED_LOOP void columns(reduce_state state, const reduce_block *block, vec order);

static void max_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, ascending());
}
static void max_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, ascending());
}
static void min_rows(reduce_state state, const reduce_block *block) {
    rows(state, block, descending());
}
static void min_columns(reduce_state state, const reduce_block *block) {
    columns(state, block, descending());
}

#endif
