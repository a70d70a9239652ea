/* The wrappers that the 16-byte ISAs share, having no masked or streaming accesses. */
#ifndef KERNELS_SIMD_NARROW_H
#define KERNELS_SIMD_NARROW_H

/* Accesses the first `count` lanes and no byte past them. The other lanes load as zero. */
INLINE u8v load_partial(const void *from, size_t count, size_t size) {
    u8v x = {0};
    memcpy(&x, from, count * size);
    return x;
}
INLINE void store_partial(void *to, u8v x, size_t count, size_t size) {
    memcpy(to, &x, count * size);
}

/* Stores to an aligned address, past the caches where the ISA can. See finish_streaming. */
INLINE void store_streaming(void *to, u8v x) { memcpy(to, &x, sizeof x); }

/* The position of the first byte that is set; there is one. */
INLINE size_t first_set_byte(u8v mask) {
    u64v words = (u64v)mask;
    return (size_t)(words[0] ? __builtin_ctzll(words[0]) : 64 + __builtin_ctzll(words[1])) / 8;
}

/* One byte for each lane to a mask, set where the byte is not zero. */
INLINE u8v load_bools(const u8 *from, size_t size) {
    if (size == 8) return (u8v)((u32v){from[0], from[0], from[1], from[1]} != 0);
    if (size == 4) return (u8v)((u32v){from[0], from[1], from[2], from[3]} != 0);
    if (size == 1) return (u8v)(load_partial(from, 16, 1) != 0);
    u16v wide = {0};
    OVER_LANES for (int i = 0; i < 8; i++) wide[i] = from[i];
    return (u8v)(wide != 0);
}

/* The upper 16 bits of each lane of two vectors, in order. */
INLINE u16v upper_halves(u32v first, u32v second) {
    return SHUFFLE_BY(u16v, (u16v)first, (u16v)second, 1, 3, 5, 7, 9, 11, 13, 15);
}

/* Two masks as one, whose lanes are half as wide. */
INLINE u8v halve_masks(u8v first, u8v second) {
    return SHUFFLE_BY(u8v, first, second, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                      30);
}

/* A mask to one byte, 0 or 1, for each lane. */
INLINE void store_bools(u8 *to, u8v mask, size_t size) {
    u8v ones = mask & 1;
    OVER_LANES for (size_t i = 0; i < 16 / size; i++) to[i] = ones[i * size];
}

#endif
