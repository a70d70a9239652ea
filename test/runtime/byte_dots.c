/* The kernels that use dot products of bytes give the bits of those that do not. An x86 processor
 * without AVX-VNNI runs the AVX2 ones all the same: a handler of SIGILL does the instruction's
 * work. */
#include <signal.h>
#include <ucontext.h>

#include "kernels/tuning.h"
#include "test/harness/harness.h"

#ifdef __x86_64__

/* Offsets into the XSAVE area of a signal's frame. */
enum { LOWER_HALVES = 160, SAVED_PARTS = 512, UPPER_HALVES = 576, HAS_SSE = 2, HAS_AVX = 4 };

static uint8_t *byte_of(uint8_t *state, size_t vector, size_t i) {
    return state + (i < 16 ? LOWER_HALVES : UPPER_HALVES) + vector * 16 + i % 16;
}

/* vpdpbusd on three ymm registers is c4, two bytes of prefix, 50, and the operands. */
static void emulate(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    const uint8_t *code = info->si_addr;
    if (code[0] != 0xc4 || code[3] != 0x50 || code[4] < 0xc0) {
        (void)signal(number, SIG_DFL);
        return;
    }
    uint8_t *state = (uint8_t *)machine->fpregs;
    if (!(state[SAVED_PARTS] & HAS_AVX)) memset(state + UPPER_HALVES, 0, 256);
    state[SAVED_PARTS] |= HAS_SSE | HAS_AVX;
    const size_t sums = (code[4] >> 3 & 7) + (code[1] & 0x80 ? 0 : 8);
    const size_t u = 15 - (code[2] >> 3 & 15), s = (code[4] & 7) + (code[1] & 0x20 ? 0 : 8);
    for (size_t word = 0; word < 32; word += 4) {
        uint32_t sum;
        memcpy(&sum, byte_of(state, sums, word), sizeof sum);
        for (size_t i = word; i < word + 4; i++)
            sum += (uint32_t)(*byte_of(state, u, i) * (int8_t)*byte_of(state, s, i));
        memcpy(byte_of(state, sums, word), &sum, sizeof sum);
    }
    machine->gregs[REG_RIP] += 5;
}

static bool start_emulating(void) {
    const struct sigaction action = {.sa_sigaction = emulate, .sa_flags = SA_SIGINFO};
    return !strcmp(tn_isa(), "avx2") && !sigaction(SIGILL, &action, NULL);
}

#else

static bool start_emulating(void) { return false; }

#endif

static void expect_same_with_dots(tn_tensor *(*multiply)(tn_tensor *, tn_tensor *), tn_tensor *a,
                                  tn_tensor *b) {
    for (int isa = 0; use_nth_isa(isa); isa++) {
        const size_t runs = tuned_byte_dots || start_emulating();
        tuned_byte_dots = 0;
        tn_tensor *plain = multiply(a, b);
        tuned_byte_dots = runs;
        tn_tensor *dotted = multiply(a, b);
        tuning_reset();
        (void)signal(SIGILL, SIG_DFL);
        EXPECT_SAME(dotted, plain);
    }
}

static const int64_t sizes[][3] = {{1, 1, 1}, {2, 70, 21}, {15, 43, 37}, {3, 1030, 5}};

LOOP_TEST(packed_products, 2 * COUNT_OF(sizes)) {
    const int64_t *size = sizes[_i / 2];
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *b = tn_random_normal(&rng, TN_F32, TN_SHAPE(size[1], size[2]), 0, 1);
    expect_same_with_dots(tn_matmul,
                          tn_random_normal(&rng, TN_F32, TN_SHAPE(size[0], size[1]), 0, 1),
                          tn_pack(b, _i % 2 ? TN_PACK_4_BITS : TN_PACK_8_BITS));
}

LOOP_TEST(products_of_codes, 2 * COUNT_OF(sizes)) {
    const int64_t *size = sizes[_i / 2];
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *a = tn_random_uniform(&rng, TN_F32, TN_SHAPE(size[0], size[1]), -1, 3);
    tn_tensor *b = tn_random_uniform(&rng, TN_F32, TN_SHAPE(size[1], size[2]), -2, 1);
    expect_same_with_dots(tn_quantized_matmul, tn_quantize(a, _i % 2 ? TN_QU8 : TN_QI8, -1, 3),
                          tn_quantize(b, _i % 2 ? TN_QI8 : TN_QU8, -2, 1));
}
