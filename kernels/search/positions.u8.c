/* From bools to positions, and from positions to elements. */
#include "kernels/search/slots.h"
#include "kernels/simd/vector.h"

enum { WORD_BITS = 64 };

static size_t count_true(const uint8_t *bools, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count;) {
        vec sums = {0};
        for (const size_t end = smaller(count, i + (size_t)UINT8_MAX * LANES); i < end; i += LANES)
            sums -= (vec)(load_first(bools + i, smaller(LANES, end - i), 0) != 0);
        for (int j = 0; j < LANES; j++) total += sums[j];
    }
    return total;
}

/* A product moves the lowest bit of each of eight bytes into the top byte. */
INLINE u64 as_bits(const uint8_t *bools, size_t count) {
    u64 words[WORD_BITS / 8] = {0}, bits = 0;
    memcpy(words, bools, count);
    UNROLLED for (u8 *at = (u8 *)words; at < (u8 *)words + WORD_BITS; at += LANES)
        store(at, (vec)(load(at) != 0) & 1);
    UNROLLED for (size_t j = 0; j < COUNT_OF(words); j++) bits |=
        words[j] * 0x0102040810204080 >> 56 << 8 * j;
    return bits;
}

/* A word of bits at a time, so that the loop's end is mispredicted once for 64 bools. */
static size_t find_true(int64_t *out, const uint8_t *bools, size_t count, int64_t first) {
    size_t found = 0;
    for (size_t i = 0; i < count; i += WORD_BITS) {
        u64 bits =
            count - i >= WORD_BITS ? as_bits(bools + i, WORD_BITS) : as_bits(bools + i, count - i);
        for (; bits; bits &= bits - 1) out[found++] = first + (int64_t)i + __builtin_ctzll(bits);
    }
    return found;
}

INLINE void put_sized(char *to, const char *from, const int64_t *positions, size_t count,
                      size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + (size_t)positions[i] * size, from + i * size, size);
}

static void put(void *to, const void *from, const int64_t *positions, size_t count, size_t size) {
    switch (size) {
    case 1: put_sized(to, from, positions, count, 1); break;
    case 2: put_sized(to, from, positions, count, 2); break;
    case 4: put_sized(to, from, positions, count, 4); break;
    case 8: put_sized(to, from, positions, count, 8); break;
    default: put_sized(to, from, positions, count, 16);
    }
}

PROVIDE_KERNELS(dtype) {
    search_slots[dtype].count_true = count_true;
    search_slots[dtype].find_true = find_true;
    search_slots[dtype].put = put;
}
