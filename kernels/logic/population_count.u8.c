/* Counts the bits of each byte, then adds neighbours until one byte stands for each integer. */
#include "kernels/logic/slots.h"
#include "kernels/simd/vector.h"

/* Sums within fields of 2, 4 and 8 bits. The masks drop what a wider shift brings in. */
INLINE vec bits_in_bytes(vec bytes) {
    u16v x = (u16v)bytes;
    x -= x >> 1 & 0x5555;
    x = (x & 0x3333) + (x >> 2 & 0x3333);
    return (vec)((x + (x >> 4)) & 0x0f0f);
}

INLINE vec add_neighbours(vec a, vec b) {
    a += (vec)((u16v)a >> 8);
    b += (vec)((u16v)b >> 8);
    return SHUFFLE(a, b, EVEN_LANES);
}

/* The counts of LANES integers of `size` bytes. */
INLINE vec count_bits(const u8 *from, size_t size) {
    vec counts[sizeof(u64)];
    UNROLLED for (size_t i = 0; i < size; i++) counts[i] = bits_in_bytes(load(from + i * LANES));
    UNROLLED for (size_t i = 0; i + 1 < size; i++) {
        /* The array is a ring, and each sum joins the end of the queue. */
        counts[i] = add_neighbours(counts[2 * i % size], counts[(2 * i + 1) % size]);
    }
    return counts[size > 1 ? size - 2 : 0];
}

INLINE const char *population_count(const map_run *run, size_t size) {
    const u8 *in = run->in[0];
    u8 *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) store(out + i, count_bits(in + i * size, size));
    if (i == count) return NULL;
    u8 padded[LANES * sizeof(u64)] = {0};
    memcpy(padded, in + i * size, (count - i) * size);
    store_first(out + i, count_bits(padded, size), count - i);
    return NULL;
}

static const char *run_8_bits(const map_run *run) { return population_count(run, 1); }
static const char *run_16_bits(const map_run *run) { return population_count(run, 2); }
static const char *run_32_bits(const map_run *run) { return population_count(run, 4); }
static const char *run_64_bits(const map_run *run) { return population_count(run, 8); }

PROVIDE_KERNELS(dtype) {
    static map_kernel *const by_width[] = {run_8_bits, run_16_bits, run_32_bits, run_64_bits};
    for (size_t i = 0; i < COUNT_OF(by_width); i++) {
        logic_slots[TN_I8 + i].population_count = by_width[i];
        logic_slots[dtype + i].population_count = by_width[i];
    }
}
