/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each lane is one counter, and each 32-bit
 * word of the state sits in the lower half of a lane; the upper half is ignored. */
#include "kernels/random/slots.h"
#include "kernels/simd/vector.h"

static void bits(void *out, size_t blocks, uint64_t seed, uint64_t counter) {
    _Pragma("GCC unroll 2") for (size_t i = 0; i < blocks; i += LANES) {
        vec counters = (vec)lane_indices() + (counter + i);
        vec word[4] = {counters, counters >> 32, {0}, {0}};
        UNROLLED for (u64 round = 0; round < 10; round++) {
            vec first = multiply_halves(word[0], splat(0xD2511F53));
            vec second = multiply_halves(word[2], splat(0xCD9E8D57));
            word[0] = second >> 32 ^ word[1] ^ (seed + round * 0x9E3779B9);
            word[2] = first >> 32 ^ word[3] ^ ((seed >> 32) + round * 0xBB67AE85);
            word[1] = second;
            word[3] = first;
        }
        vec low = (word[0] & UINT32_MAX) | word[1] << 32;
        vec high = (word[2] & UINT32_MAX) | word[3] << 32;
        store((lane *)out + 2 * i, SHUFFLE(low, high, FIRST_PAIRS));
        store((lane *)out + 2 * i + LANES, SHUFFLE(low, high, LAST_PAIRS));
    }
}

PROVIDE_KERNELS(dtype) { random_slots[dtype].bits = bits; }
