/* The cells of recurrent layers. Each gate is gathered into a buffer in L1, so that the activations
 * get long runs however few the units are. */
#include "kernels/exponential/slots.h"
#include "kernels/hyperbolic/slots.h"
#include "kernels/recurrent/slots.h"
#include "kernels/simd/vector.h"

/* The sum of one gate of `a` and of `b`, which may be NULL. */
INLINE void gather_gate(const cell_step *s, size_t gates, size_t gate, const lane *a, const lane *b,
                        lane *restrict to) {
    size_t row = s->first / s->units, column = s->first % s->units;
    for (size_t left = s->end - s->first; left; row++, column = 0) {
        const size_t at = (row * gates + gate) * s->units + column;
        const size_t count = smaller(left, s->units - column);
        for (size_t i = 0; i < count; i++) to[i] = b ? a[at + i] + b[at + i] : a[at + i];
        to += count;
        left -= count;
    }
}

INLINE void apply(map_kernel *kernel, lane *to, const lane *from, size_t count) {
    kernel(&(map_run){.out = to, .in = {from}, .count = count});
}

static void lstm(const cell_step *s) {
    _Alignas(VECTOR_BYTES) lane room[LSTM_GATES * CELL_CHUNK];
    const size_t count = s->end - s->first;
    lane *input = room, *forget = input + count, *output = forget + count, *fresh = output + count;
    lane *const in_order[] = {input, forget, fresh, output};
    for (size_t gate = 0; gate < LSTM_GATES; gate++)
        gather_gate(s, LSTM_GATES, gate, s->from_input, s->from_hidden, in_order[gate]);
    apply(exponential_slots[LANE_DTYPE].sigmoid, room, room, 3 * count);
    apply(hyperbolic_slots[LANE_DTYPE].tanh, fresh, fresh, count);
    const lane *before = (const lane *)s->before + s->first;
    lane *restrict cell = (lane *)s->cell + s->first, *restrict hidden =
                                                          (lane *)s->hidden + s->first;
    for (size_t i = 0; i < count; i++) cell[i] = forget[i] * before[i] + input[i] * fresh[i];
    apply(hyperbolic_slots[LANE_DTYPE].tanh, fresh, cell, count);
    for (size_t i = 0; i < count; i++) hidden[i] = output[i] * fresh[i];
}

static void gru(const cell_step *s) {
    _Alignas(VECTOR_BYTES) lane room[4 * CELL_CHUNK];
    const size_t count = s->end - s->first;
    lane *reset = room, *update = reset + count, *fresh = update + count, *recalled = fresh + count;
    for (size_t gate = 0; gate < 2; gate++)
        gather_gate(s, GRU_GATES, gate, s->from_input, s->from_hidden, room + gate * count);
    gather_gate(s, GRU_GATES, 2, s->from_input, NULL, fresh);
    gather_gate(s, GRU_GATES, 2, s->from_hidden, NULL, recalled);
    apply(exponential_slots[LANE_DTYPE].sigmoid, room, room, 2 * count);
    for (size_t i = 0; i < count; i++) fresh[i] += reset[i] * recalled[i];
    apply(hyperbolic_slots[LANE_DTYPE].tanh, fresh, fresh, count);
    const lane *before = (const lane *)s->before + s->first;
    lane *restrict hidden = (lane *)s->hidden + s->first;
    for (size_t i = 0; i < count; i++) hidden[i] = fresh[i] + update[i] * (before[i] - fresh[i]);
}

PROVIDE_KERNELS(dtype) {
    recurrent_slots[dtype].lstm = lstm;
    recurrent_slots[dtype].gru = gru;
}
