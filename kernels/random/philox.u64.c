/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each lane is one counter, and each 32-bit
 * word of the state sits in the lower half of a lane; the upper half is ignored. */
#include "kernels/random/slots.h"
#include "kernels/simd/vector.h"

/* The rounds are one long chain, so two run side by side where 8 blocks fill as many vectors. */
enum { CHAINS = LANES < 8 ? 2 : 1 };

INLINE void mix(vec word[4], u64 seed, u64 round) {
    const vec first = multiply_halves(word[0], splat(0xD2511F53));
    const vec second = multiply_halves(word[2], splat(0xCD9E8D57));
    word[0] = second >> 32 ^ (word[1] ^ (seed + round * 0x9E3779B9));
    word[2] = first >> 32 ^ (word[3] ^ ((seed >> 32) + round * 0xBB67AE85));
    word[1] = second;
    word[3] = first;
}

static void bits(void *out, size_t blocks, uint64_t seed, uint64_t counter) {
    for (size_t i = 0; i < blocks; i += (size_t)CHAINS * LANES) {
        vec words[CHAINS][4];
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            words[j][0] = (vec)lane_indices() + (counter + i + j * LANES);
            words[j][1] = words[j][0] >> 32;
            words[j][2] = words[j][3] = splat(0);
        }
        UNROLLED for (u64 round = 0; round < 10; round++) {
            UNROLLED for (size_t j = 0; j < CHAINS; j++) mix(words[j], seed, round);
        }
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            const vec low = (words[j][0] & UINT32_MAX) | words[j][1] << 32;
            const vec high = (words[j][2] & UINT32_MAX) | words[j][3] << 32;
            lane *to = (lane *)out + 2 * (i + j * LANES);
            store(to, SHUFFLE(low, high, FIRST_PAIRS));
            store(to + LANES, SHUFFLE(low, high, LAST_PAIRS));
        }
    }
}

PROVIDE_KERNELS(dtype) { random_slots[dtype].bits = bits; }
