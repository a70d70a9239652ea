/* An op and its gradient give the same bits whatever floating-point modes the host has set. */
#include <fenv.h>
#include <fpu_control.h>

#include "internal.h"

#if defined(__x86_64__)

uint64_t float_mode_bits(void) {
    fpu_control_t x87;
    _FPU_GETCW(x87);
    return (uint64_t)x87 << 32 | (__builtin_ia32_stmxcsr() & ~0x3fU);
}

static void flush_and_shorten(void) {
    fpu_control_t x87;
    _FPU_GETCW(x87);
    x87 = (fpu_control_t)((x87 & ~_FPU_EXTENDED) | _FPU_DOUBLE);
    _FPU_SETCW(x87);
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
}

#else

uint64_t float_mode_bits(void) {
    fpu_control_t fpcr;
    _FPU_GETCW(fpcr);
    return fpcr;
}

static void flush_and_shorten(void) { _FPU_SETCW(float_mode_bits() | 1 << 24); }

#endif

void set_odd_float_modes(int traps) {
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    flush_and_shorten();
    feenableexcept(traps);
}

void reset_float_modes(void) { fesetenv(FE_DFL_ENV); }

/* The first result, and then its gradients. A record's own code may round, so that is no trap. */
static PackedList run_in_modes(Trial *t, const PackedList *operands, bool odd) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x[MAX_OPERANDS], *sources[MAX_OPERANDS], *y[1 + MAX_OPERANDS];
    place_operands(t, operands, OWNED, x);
    const unsigned watched = among(t->out[0].dtype, INEXACTS) ? differentiable_operands(t, 1) : 0;
    size_t count = 0;
    for (int i = 0; i < t->count; i++)
        if (watched >> i & 1 && count + 1 < MAX_OPERANDS) sources[count++] = x[i];

    if (odd) set_odd_float_modes(FE_ALL_EXCEPT & ~FE_INEXACT);
    const uint64_t before = float_mode_bits();
    tn_tape *tape = count ? tn_tape_begin(sources, count) : NULL;
    y[0] = call_op(t, x);
    if (tape) tn_gradients(tape, y[0], y + 1, count);
    const uint64_t after = float_mode_bits();
    reset_float_modes();
    if (after != before) FAIL("the call changed the host's floating-point modes");

    PackedList results = {.count = 1 + (int)count};
    for (int i = 0; i < results.count; i++)
        results.at[i] = pack_tensor(i && y[i] ? tn_to_dense(y[i]) : y[i]);
    tn_scope_end(scope);
    return results;
}

void test_float_modes(const Record *record) {
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        if (!among(dtype, record->dtypes)) continue;
        Trial *t = begin_trial(record, dtype, TINY, 1);
        run_reference(t);
        const PackedList operands = pack_operands(t);
        const PackedList usual = run_in_modes(t, &operands, false);
        const PackedList odd = run_in_modes(t, &operands, true);
        verify_same_bits(&usual, &odd, "floating-point modes");
        end_trial();
    }
}
