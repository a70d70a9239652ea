/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each lane is one counter, and each of the
 * state's four words has a vector. */
#include "kernels/random/slots.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/transpose.h"

/* The rounds are one long chain, so several run side by side. */
enum {
    ROUNDS = 10,
    CHAINS = LANES < 16 ? 4 : 2,
    STEP_BLOCKS = CHAINS * LANES,
    STEP_WORDS = 4 * STEP_BLOCKS
};

#define MIDDLES_SWAPPED(i) ((i) % 4 == 1 ? (i) + 1 : (i) % 4 == 2 ? (i)-1 : (i))
#define UPPER_WORDS(i) ((i) / 4 * 4 + (i) % 2 * 2 + 1 + (i) % 4 / 2 * LANES)

/* The upper halves of the products, with the middle two of every four lanes swapped, since that
 * takes only one shuffle. So words 0 and 2 change their order of lanes in each round. The lower
 * halves keep the old order, which is the one that the next round's upper halves return to. */
INLINE vec upper_products(vec x, u32 factor) {
    const u64v wide = (u64v)splat(factor);
    /* GCC finds that shuffle only for floats. */
    return (vec)SHUFFLE((f32v)multiply_halves((u64v)x, wide),
                        (f32v)multiply_halves((u64v)x >> 32, wide), UPPER_WORDS);
}

INLINE void mix(vec word[4], const vec key[2]) {
    const u32 first = 0xD2511F53, second = 0xCD9E8D57;
    const vec x = word[0], y = word[2];
    word[0] = upper_products(y, second) ^ opaque(word[1] ^ key[0]);
    word[2] = upper_products(x, first) ^ opaque(word[3] ^ key[1]);
    word[1] = y * second;
    word[3] = x * first;
}

/* Transposes each square of four lanes. */
INLINE void store_blocks(lane *out, const vec word[4]) {
    const vec second = SHUFFLE(word[1], word[1], MIDDLES_SWAPPED);
    const vec fourth = SHUFFLE(word[3], word[3], MIDDLES_SWAPPED);
    const vec even[] = {SHUFFLE(word[0], word[2], ZIP_LOW), SHUFFLE(word[0], word[2], ZIP_HIGH)};
    const vec odd[] = {SHUFFLE(second, fourth, ZIP_LOW), SHUFFLE(second, fourth, ZIP_HIGH)};
    UNROLLED for (size_t i = 0; i < 2; i++) {
        store(out + 2 * i * LANES, SHUFFLE(even[i], odd[i], ZIP_LOW));
        store(out + (2 * i + 1) * LANES, SHUFFLE(even[i], odd[i], ZIP_HIGH));
    }
}

INLINE void run_step(lane *out, vec keys[ROUNDS][2], u64 counter) {
    const vec places = (vec)(lane_indices() % 4 * (LANES / 4) + lane_indices() / 4);
    vec words[CHAINS][4];
    UNROLLED for (u32 j = 0; j < CHAINS; j++) {
        words[j][0] = places + j * LANES + (u32)counter;
        const vec upper = (u32)(counter >> 32) - (vec)(words[j][0] < (u32)counter);
        words[j][1] = SHUFFLE(upper, upper, MIDDLES_SWAPPED);
        words[j][2] = words[j][3] = splat(0);
    }
    UNROLLED for (size_t round = 0; round < ROUNDS; round++) {
        UNROLLED for (size_t j = 0; j < CHAINS; j++) mix(words[j], keys[round]);
    }
    UNROLLED for (size_t j = 0; j < CHAINS; j++) store_blocks(out + 4 * j * LANES, words[j]);
}

static void bits(void *out, size_t blocks, uint64_t seed, uint64_t counter,
                 const prefetch_hint *meanwhile) {
    const prefetch_hint next = meanwhile ? *meanwhile : (prefetch_hint){0};
    vec keys[ROUNDS][2];
    for (u32 round = 0; round < ROUNDS; round++) {
        keys[round][0] = splat((u32)seed + round * 0x9E3779B9);
        keys[round][1] = splat((u32)(seed >> 32) + round * 0xBB67AE85);
    }
    lane spare[STEP_WORDS];
    for (size_t i = 0; i < blocks; i += STEP_BLOCKS) {
        for (size_t at = 4 * i * next.size; at < (4 * i + STEP_WORDS) * next.size;
             at += LINE_BYTES) {
            prefetch_address(next.input + at);
            prefetch_address(next.output + at);
        }
        run_step(i + STEP_BLOCKS <= blocks ? (lane *)out + 4 * i : spare, keys, counter + i);
    }
    const size_t rest = blocks % STEP_BLOCKS;
    if (rest) memcpy((lane *)out + 4 * (blocks - rest), spare, rest * RANDOM_BLOCK_BYTES);
}

PROVIDE_KERNELS(dtype) { random_slots[dtype].bits = bits; }
