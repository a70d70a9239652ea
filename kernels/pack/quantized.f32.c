/* Products with quantized weights. Activations are quantized too, so a block's 32 products are
 * summed exactly as integers; one multiply-add by both scales then adds them to the result. */
#include "kernels/matmul/microkernel.h"
#include "kernels/pack/encoding.h"
#include "kernels/tuning.h"

/* How a tile reads and multiplies codes; constant after inlining. */
typedef struct {
    int bits;        /* of the codes */
    int stored_bits; /* 8 if 4-bit codes have been spread out to a byte each */
    bool has_dots;   /* one instruction for four products */
} variant;

/* A tile is a panel wide. Its integer sums fill what registers the codes leave. */
#define TILE_ROWS(is_tight)                                                                        \
    (PANEL_VECTORS == 1      ? 6                                                                   \
     : VECTOR_REGISTERS > 16 ? 4                                                                   \
     : PANEL_VECTORS > 2     ? 2                                                                   \
     : (is_tight)            ? 3                                                                   \
                             : 4)
enum { KC_BLOCKS = 32 }; /* of a panel, which stay in L1 */
_Static_assert(KC_BLOCKS *BLOCK_BYTES(8) <= PANEL_SCRATCH_BYTES, "scratch");

/* Some blocks of one panel, against some rows. */
typedef struct {
    const activation_block *a;
    size_t a_stride, blocks, sum_stride;
    const char *b;
    float *sums;
    const char *ahead; /* each block prefetches `lines` more cache lines from `fetched` on */
    size_t lines, fetched;
} code_tile;

#define THE_WORD(i) word

/* As a float, which x86 broadcasts with a load alone. */
INLINE vec splat_word(const void *from) {
    lane word;
    memcpy(&word, from, sizeof word);
    return (vec){EACH_LANE(THE_WORD)};
}

INLINE bool flips_codes(variant v) { return v.has_dots && BYTE_DOTS_ARE_SIGNED && v.bits == 8; }

/* Without dot products, 4-bit codes keep a whole block's sums in 16 bits: 16 times 15 times 127. */
INLINE bool sums_words(variant v) { return !v.has_dots && v.bits == 4; }

/* Adds the products of groups g and g + 4. */
INLINE i32v add_products(i32v sums, bool is_first, u8v low, i8v a_low, u8v high, i8v a_high,
                         variant v) {
    if (v.has_dots) return add_byte_dots(add_byte_dots(sums, low, a_low), high, a_high);
    const i16v words = multiply_byte_pairs(low, a_low) + multiply_byte_pairs(high, a_high);
    if (!sums_words(v)) return (i32v)((u32v)sums + (u32v)add_word_pairs(words));
    return (i32v)(is_first ? words : (i16v)sums + words);
}

INLINE void multiply_block(const code_tile *t, int rows, variant v) {
    i32v dots[MR][PANEL_VECTORS];
    UNROLLED for (size_t g = 0; g < GROUPS_OF_BYTES / 2; g++) {
        u8v low[PANEL_VECTORS], high[PANEL_VECTORS];
        UNROLLED for (size_t j = 0; j < PANEL_VECTORS; j++) {
            const u8 flip = flips_codes(v) ? 0x80 : 0;
            low[j] = (u8v)opaque((vec)(load_group(t->b, g, j, v.stored_bits) ^ flip));
            high[j] = (u8v)opaque((vec)(load_group(t->b, g + 4, j, v.stored_bits) ^ flip));
        }
        UNROLLED for (size_t i = 0; i < (size_t)rows; i++) {
            const activation_block *a = t->a + i * t->a_stride;
            const i8v a_low = (i8v)splat_word(a->codes + 4 * g);
            const i8v a_high = (i8v)splat_word(a->codes + 4 * (g + 4));
            const i32v start = flips_codes(v) ? (i32v){0} : (i32v)splat_word(&a->offset);
            UNROLLED for (size_t j = 0; j < PANEL_VECTORS; j++) dots[i][j] =
                (i32v)opaque((vec)add_products(g ? dots[i][j] : start, g == 0, low[j], a_low,
                                               high[j], a_high, v));
        }
    }
    float *first_sums = (float *)opaque_pointer(t->sums); /* or GCC would keep copies */
    vec scales[PANEL_VECTORS];
    UNROLLED for (size_t j = 0; j < PANEL_VECTORS; j++) scales[j] = load_scales(t->b, j);
    UNROLLED for (size_t i = 0; i < (size_t)rows; i++) {
        const activation_block *a = t->a + i * t->a_stride;
        const vec scale = splat(a->scale);
        const i32v offset = (i32v)splat_word(&a->offset);
        UNROLLED for (size_t j = 0; j < PANEL_VECTORS; j++) {
            const i32v dot = sums_words(v) ? add_word_pairs((i16v)dots[i][j]) + offset : dots[i][j];
            float *sums = first_sums + i * t->sum_stride + j * LANES;
            store(sums,
                  opaque(vfma(__builtin_convertvector(dot, vec), scales[j] * scale, load(sums))));
        }
    }
}

INLINE void multiply_tile(code_tile t, int rows, variant v) {
    for (size_t fetched = t.fetched; t.blocks > 0;
         t.blocks--, t.a++, t.b += BLOCK_BYTES(v.stored_bits)) {
        for (size_t i = 0; i < t.lines; i++, fetched += LINE_LANES)
            prefetch((const lane *)t.ahead, (ptrdiff_t)fetched);
        multiply_block(&t, rows, v);
    }
}

/* One block of each stream. */
INLINE void stream_tile(code_tile t, size_t count, size_t apart, size_t panel_bytes, int rows,
                        variant v) {
    for (size_t s = 0; s < count; s++) {
        code_tile own = t;
        own.b += s * apart * panel_bytes;
        own.sums += s * apart * PACKED_COLUMNS;
        multiply_block(&own, rows, v);
    }
}

INLINE void multiply_few(const panel_product *p, variant v) {
    enum { FEW = TILE_ROWS(true) };
    const size_t blocks = (p->k + BLOCK_CODES - 1) / BLOCK_CODES;
    const size_t passes = (p->panels + PANEL_STREAMS - 1) / PANEL_STREAMS;
    for (size_t pass = 0; pass < passes; pass++) {
        const size_t count = (p->panels - pass + passes - 1) / passes;
        for (size_t block = 0; block < blocks; block++) {
            for (size_t top = 0, rows = 0; top < p->m; top += rows) {
                const code_tile t = {.a = (const activation_block *)p->a + top * blocks + block,
                                     .a_stride = blocks,
                                     .sum_stride = p->sum_stride,
                                     .b =
                                         p->b + pass * p->panel_bytes + block * BLOCK_BYTES(v.bits),
                                     .sums = p->sums + top * p->sum_stride + pass * PACKED_COLUMNS};
                rows = next_rows(p->m - top, FEW);
                WITH_CONSTANT_ROWS(rows, FEW,
                                   stream_tile(t, count, passes, p->panel_bytes, ROWS, v))
            }
        }
    }
}

/* Gives each 4-bit code a byte, once for all the tiles that follow. */
static void spread_codes(char *to, const char *from, size_t blocks) {
    for (; blocks > 0; blocks--, to += BLOCK_BYTES(8), from += BLOCK_BYTES(4)) {
        memcpy(to, from, SCALE_BYTES);
        UNROLLED for (size_t i = 0; i < (size_t)GROUPS_OF_BYTES * PANEL_VECTORS; i++)
            store((lane *)(to + SCALE_BYTES) + i * LANES,
                  (vec)load_group(from, i / PANEL_VECTORS, i % PANEL_VECTORS, 4));
    }
}

/* All rows against some blocks of a panel. The tiles share out the prefetches of what follows those
 * in memory. */
INLINE void multiply_down(code_tile t, size_t m, char *scratch, variant v) {
    enum { HEIGHT = TILE_ROWS(false), TIGHT_HEIGHT = TILE_ROWS(true) };
    const bool is_tight = v.bits == 8 && !v.has_dots;
    const size_t height = is_tight ? TIGHT_HEIGHT : HEIGHT;
    const size_t block_lines = BLOCK_BYTES(v.bits) / LINE_BYTES + 1;
    const size_t share = smaller(block_lines, (block_lines * height + m - 1) / m);
    const variant spread = {v.bits, 8, v.has_dots};
    t.ahead = t.b + t.blocks * BLOCK_BYTES(v.bits);
    if (v.bits == 4) spread_codes(scratch, t.b, t.blocks);
    if (v.bits == 4) t.b = scratch;
    for (size_t top = 0, rows = 0, lines = 0; top < m; top += rows, lines += share) {
        code_tile own = t;
        own.a += top * t.a_stride;
        own.sums += top * MANY_ROWS_COLUMNS;
        own.lines = lines < block_lines ? share : 0;
        own.fetched = lines * t.blocks * LINE_LANES;
        rows = next_rows(m - top, height);
        WITH_CONSTANT_ROWS(rows, height, multiply_tile(own, ROWS, spread))
    }
}

INLINE void multiply_many(const panel_product *p, char *scratch, variant v) {
    const size_t blocks = (p->k + BLOCK_CODES - 1) / BLOCK_CODES;
    for (size_t panel = 0; panel < p->panels; panel++) {
        for (size_t first = 0; first < blocks; first += KC_BLOCKS) {
            const code_tile t = {.a = (const activation_block *)p->a + first,
                                 .a_stride = blocks,
                                 .blocks = smaller(KC_BLOCKS, blocks - first),
                                 .sum_stride = MANY_ROWS_COLUMNS,
                                 .b = p->b + panel * p->panel_bytes + first * BLOCK_BYTES(v.bits),
                                 .sums = p->sums + panel * PACKED_COLUMNS};
            multiply_down(t, p->m, scratch, v);
        }
    }
}

/* Adds each outlier times its row of 8-bit weights. */
static void add_outliers(const panel_product *given) {
    const panel_product p = *given;
    for (size_t row = 0; row < p.m; row++) {
        for (size_t i = 0; i < p.outliers[row].count; i++) {
            const size_t place = p.outliers[row].places[i];
            const vec value = splat(p.outliers[row].values[i]);
            for (size_t j = 0; j < p.panels * PANEL_VECTORS; j++) {
                const char *block =
                    p.b + j / PANEL_VECTORS * p.panel_bytes + place / BLOCK_CODES * BLOCK_BYTES(8);
                float *sums = p.sums + row * p.sum_stride + j * LANES;
                store(sums,
                      vfma(value, decode_row(block, place % BLOCK_CODES, j % PANEL_VECTORS, 8),
                           load(sums)));
            }
        }
    }
}

#define DEFINE_FORMAT(bits)                                                                        \
    static void few_##bits(const panel_product *p, void *scratch) {                                \
        (void)scratch;                                                                             \
        if (MAY_HAVE_BYTE_DOTS && tuned_byte_dots)                                                 \
            multiply_few(p, (variant){bits, bits, true});                                          \
        else                                                                                       \
            multiply_few(p, (variant){bits, bits, false});                                         \
        if ((bits) == 8) add_outliers(p);                                                          \
    }                                                                                              \
    static void many_##bits(const panel_product *p, void *scratch) {                               \
        if (MAY_HAVE_BYTE_DOTS && tuned_byte_dots)                                                 \
            multiply_many(p, scratch, (variant){bits, bits, true});                                \
        else                                                                                       \
            multiply_many(p, scratch, (variant){bits, bits, false});                               \
        if ((bits) == 8) add_outliers(p);                                                          \
    }                                                                                              \
    static void decode_##bits(float *values, const char *blocks, size_t count) {                   \
        decode(values, blocks, count, bits);                                                       \
    }                                                                                              \
    static bool encode_##bits(char *block, const float *values) {                                  \
        return encode(block, values, bits);                                                        \
    }                                                                                              \
    static void quantize_row_##bits(activation_block *blocks, row_outliers *outliers,              \
                                    const float *row, size_t k) {                                  \
        quantize_row(blocks, row, k, bits);                                                        \
        outliers->count = 0;                                                                       \
        if ((bits) == 8) extract_outliers(blocks, outliers, row, k);                               \
    }
DEFINE_FORMAT(8)
DEFINE_FORMAT(4)

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    weight_formats[WEIGHTS_8_BITS] = (weight_traits){
        BLOCK_CODES, BLOCK_BYTES(8), decode_8, few_8, many_8, encode_8, quantize_row_8};
    weight_formats[WEIGHTS_4_BITS] = (weight_traits){
        BLOCK_CODES, BLOCK_BYTES(4), decode_4, few_4, many_4, encode_4, quantize_row_4};
}
