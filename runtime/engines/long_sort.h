/* Sorting one long line on many threads. A stable sort has only one result, so here the thread
 * count may decide how the work is cut. */
#ifndef RUNTIME_ENGINES_LONG_SORT_H
#define RUNTIME_ENGINES_LONG_SORT_H

#include "runtime/core/dispatch.h"

/* Whether so many contiguous lines like `line` are better sorted one at a time. */
bool is_long_sort(const sort_block *line, int64_t lines, int workers);

/* `line` has one row and no scratch. With `gives_positions`, this is an argsort. */
tn_status sort_long_line(const op_call *call, const sort_block *line, bool gives_positions,
                         int workers);

#endif
