#ifndef KERNELS_RECURRENT_SLOTS_H
#define KERNELS_RECURRENT_SLOTS_H

#include "kernels/signatures.h"

enum { LSTM_GATES = 4, GRU_GATES = 3, CELL_CHUNK = 256 };

/* One step for elements [first, end) of a state [batch, units]. All arrays are contiguous. */
typedef struct {
    const void *from_input, *from_hidden; /* the gates' two parts, [batch, gates, units] */
    const void *before;                   /* an LSTM's cell, or a GRU's hidden state */
    void *hidden, *cell;
    size_t units, first, end; /* at most CELL_CHUNK */
} cell_step;

typedef void cell_kernel(const cell_step *step);

typedef struct {
    cell_kernel *lstm, *gru;
} recurrent_kernels;

extern recurrent_kernels recurrent_slots[DTYPE_COUNT];

#endif
