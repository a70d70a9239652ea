/* A tensor as rows, for ops that pick or combine them. A run of axes numbers the rows. What remains
 * is cut into panels: matrices with all the rows, and columns that are one stride apart. The op's
 * result is contiguous, and has other rows but the same panels. */
#ifndef RUNTIME_ENGINES_PANELS_H
#define RUNTIME_ENGINES_PANELS_H

#include "runtime/core/tensor.h"
#include "runtime/engines/staging.h"

typedef struct {
    tn_tensor *source; /* a reference */
    tn_tensor *result;
    int first_axis, last_axis; /* the rows are axes [first, last) of the source */
    int column_axis;           /* the axes from here on are one stride apart, */
    int64_t columns;           /* and hold this many elements */
    int64_t row_stride, column_stride;
    int64_t inner; /* elements after the rows' axes */
    int64_t runs;  /* of columns among those: inner / columns */
    int64_t result_rows;
    int64_t width, cuts; /* the columns are cut into panels this wide, but for the last */
    int64_t count;
} panel_set;

typedef struct {
    matrix from, to;
    int64_t width;
} panel;

/* Cuts `source` into panels of at most `widest` columns. `picks` is how many rows will be read out
 * of order. The source is copied only if its rows are not one stride apart, or if they are
 * scattered over memory and as many are picked as it has. `result` is not empty. On success, the
 * caller drops panels->source. */
tn_status cut_into_panels(thread_state *thread, panel_set *panels, tn_tensor *source,
                          int first_axis, int last_axis, tn_tensor *result, int64_t widest,
                          int64_t picks, const char *function);

panel panel_at(const panel_set *panels, int64_t index);

/* Row i of `to`, whose rows are contiguous, becomes row picks[i] of `from`, or zeros for a negative
 * pick. `stream` is as in moved_rows. */
void pick_rows(tn_dtype dtype, const matrix *to, const matrix *from, const int64_t *picks,
               int64_t count, int64_t width, bool stream);

#endif
