/* The operands and results of the recurrent primitives. */
#ifndef RUNTIME_OPS_RECURRENT_H
#define RUNTIME_OPS_RECURRENT_H

enum {
    RECURRENT_FROM_INPUT, /* the gates' part from x, [time, batch, gates * units] */
    RECURRENT_WEIGHTS,    /* the hidden weights and bias */
    RECURRENT_BIAS,
    RECURRENT_START, /* the first hidden state, and an LSTM's first cell: [1 or 2, batch, units] */
    RECURRENT_OPERANDS
};

enum {
    RECURRENT_HIDDEN,      /* after each step, [time, batch, units] */
    RECURRENT_FROM_HIDDEN, /* the gates' other part; left out unless a tape is listening */
    RECURRENT_CELLS,       /* an LSTM's, after each step */
    RECURRENT_RESULTS
};

/* From so many steps on, rows of a multiple of this width are copied with a gap after each. */
enum { SPACED_STEPS = 4, SPACED_WIDTH = 128, SPACING = 16 };

#endif
