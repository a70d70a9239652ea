/* Sorting many lines that are short, or of which little is kept, with a lane for each. */
#ifndef RUNTIME_ENGINES_SHORT_SORTS_H
#define RUNTIME_ENGINES_SHORT_SORTS_H

#include "runtime/core/dispatch.h"

/* `first` is the first line, as if it had no gaps. The elements are (slabs, length, inner), and the
 * results (slabs, kept, inner). Returns false, with nothing done, if the sort of rows is faster. */
bool sort_side_by_side(const sort_block *first, int64_t slabs, int64_t inner, bool gives_positions);

#endif
