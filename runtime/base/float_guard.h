/* The library computes in the standard floating-point mode, whatever rounding, flushing and traps
 * the host has set. Dispatch and composites see to that, so an op needs nothing of its own unless
 * it computes with a float, or compares one, outside them. Then it begins with STANDARD_FLOAT_MODE.
 */
#ifndef RUNTIME_BASE_FLOAT_GUARD_H
#define RUNTIME_BASE_FLOAT_GUARD_H

#include "kernels/simd/float_mode.h"

/* The host's mode, while the standard one stands in for it. */
typedef struct {
    bool is_held;
    bool is_checked; /* a composite has seen to the mode, so that its ops need not */
    float_mode mode;
} host_float_mode;

void hold_host_float_mode(void);
void return_host_float_mode(void);

/* Returns whether the mode had to change, which is what leave_standard_mode takes. Pairs nest. */
static inline bool enter_standard_mode(void) {
    if (__builtin_expect(float_mode_is_standard(), 1)) return false;
    hold_host_float_mode();
    return true;
}

static inline void leave_standard_mode(const bool *changed) {
    if (__builtin_expect(*changed, 0)) return_host_float_mode();
}

/* Holds until the end of the enclosing block. */
#define STANDARD_FLOAT_MODE                                                                        \
    __attribute__((cleanup(leave_standard_mode), unused)) const bool float_mode_changed =          \
        enter_standard_mode()

/* The host's callbacks run in the host's mode, between these two. */
typedef struct {
    bool was_standard, was_held, was_checked;
} host_call;

host_call host_call_begin(void);
void host_call_end(const host_call *call);

/* The same, until the end of the enclosing block. */
#define HOST_FLOAT_MODE                                                                            \
    __attribute__((cleanup(host_call_end), unused)) const host_call call_to_host = host_call_begin()

#endif
