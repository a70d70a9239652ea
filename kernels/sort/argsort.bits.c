/* Sorts positions as records: a key, with the position in the bits below it. Records are
 * distinct, so any sort of them is stable. Where a whole key does not fit, its leading bits stand
 * in, and then each run that those leave tied is sorted again. */
#include "kernels/sort/key.h"

/* Up to this many records are i32s, which sort twice as fast. More would leave too few bits. */
enum { MOST_NARROW = LANE_BITS == 64 ? 1024 : 2048, NARROW_LANES = VECTOR_BYTES / sizeof(i32) };

enum { FILTER_KEYS = 256, LEAST_GROUPS = 32, FEW_KEPT = 5 };

typedef struct {
    const lane *elements;
    key_rule rule;
    int position_bits;
} row;

/* A record's upper part is (key - least) >> dropped. */
typedef struct {
    i64 least;
    int dropped;
} packing;

/* The key of the ith of some positions; NULL stands for 0, 1, 2 and so on. */
INLINE signed_lane key_at(const row *r, const i64 *positions, size_t i) {
    return key_of(r->elements[positions ? (size_t)positions[i] : i], r->rule);
}

/* For an upper part of so many bits. */
INLINE packing choose_packing(const row *r, const i64 *positions, size_t count, int bits) {
    if (LANE_BITS <= bits) return (packing){~HIGHEST_KEY, 0};
    signed_lane least = HIGHEST_KEY;
    signed_lane most = ~HIGHEST_KEY;
    for (size_t i = 0; i < count; i++) {
        const signed_lane key = key_at(r, positions, i);
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    const int excess = 64 - bits - __builtin_clzll(((u64)most - (u64)least) | 1);
    return (packing){least, excess > 0 ? excess : 0};
}

/* Returns whether bits were dropped. `records` may be `positions`. */
INLINE bool pack(row r, i64 *records, const i64 *positions, size_t count) {
    const packing p = choose_packing(&r, positions, count, 63 - r.position_bits);
    for (size_t i = 0; i < count; i++) {
        const u64 upper = ((u64)key_at(&r, positions, i) - (u64)p.least) >> p.dropped;
        records[i] = (i64)(upper << r.position_bits | (positions ? (u64)positions[i] : i));
    }
    return p.dropped;
}

static void unpack(i64 *records, size_t count, int position_bits) {
    for (size_t i = 0; i < count; i++) records[i] &= ((i64)1 << position_bits) - 1;
}

static void sort_positions(const row *r, i64 *positions, size_t count);

/* Turns sorted records into sorted positions. */
static void settle(const row *r, i64 *records, size_t count, bool bits_dropped) {
    const int bits = r->position_bits;
    size_t settled = 0;
    for (size_t end = 1; bits_dropped && end < count; end++) {
        const size_t start = end - 1;
        while (end < count && !((records[start] ^ records[end]) >> bits)) end++;
        if (end - start == 1) continue;
        unpack(records + settled, end - settled, bits);
        sort_positions(r, records + start, end - start);
        settled = end;
    }
    unpack(records + settled, count - settled, bits);
}

/* Sorts again each run of positions whose narrow records tie above their lowest `bits`. */
static void settle_narrow(const row *r, i64 *positions, i32 *records, size_t count, int bits) {
    for (size_t i = 0; i <= NARROW_LANES; i++) records[count + i] = ~records[count + i - 1];
    for (size_t start = 0; start < count;) {
        i32v here, next;
        memcpy(&here, records + start, sizeof here);
        memcpy(&next, records + start + 1, sizeof next);
        const u8v ties = (u8v)((here ^ next) >> bits == 0);
        if (!any_set(ties)) {
            start += NARROW_LANES;
            continue;
        }
        start += first_set_byte(ties) / sizeof(i32);
        size_t end = start + 2;
        while (!((records[start] ^ records[end]) >> bits)) end++;
        if (end - start > 2) {
            sort_positions(r, positions + start, end - start);
        } else {
            const i64 first = positions[start], second = positions[start + 1];
            const bool swaps = key_at(r, positions, start + 1) < key_at(r, positions, start);
            positions[start] = swaps ? second : first;
            positions[start + 1] = swaps ? first : second;
        }
        start = end;
    }
}

static void sort_narrow(row r, i64 *restrict sorted, size_t count) {
    const int bits = r.position_bits;
    const packing p = choose_packing(&r, NULL, count, 32 - bits);
    i32 records[MOST_NARROW + NARROW_LANES + 1];
    for (size_t i = 0; i < count; i++) {
        const u32 upper = (u32)((lane)((lane)key_at(&r, NULL, i) - (lane)p.least) >> p.dropped);
        records[i] = (i32)((upper << bits | (u32)i) ^ 1U << 31);
    }
    sort_slots[TN_I32].sort_keys(records, 1, count);
    for (size_t i = 0; i < count; i++) sorted[i] = records[i] & ((1 << bits) - 1);
    if (p.dropped) settle_narrow(&r, sorted, records, count, bits);
}

INLINE void sort_wide(const row *r, i64 *sorted, const i64 *given, size_t count) {
    const bool bits_dropped = pack(*r, sorted, given, count);
    sort_slots[TN_I64].sort_keys(sorted, 1, count);
    settle(r, sorted, count, bits_dropped);
}

static void sort_positions(const row *r, i64 *positions, size_t count) {
    sort_wide(r, positions, positions, count);
}

static void sort_row(const row *r, i64 *positions, size_t length) {
    if (length <= MOST_NARROW)
        sort_narrow(*r, positions, length);
    else
        sort_wide(r, positions, NULL, length);
}

/* A key that at least `kept` elements do not pass, and as a rule few more: the elements are dealt
 * out to groups, and this is the kept-th among the groups' least keys. */
static signed_lane bound_of_first(row r, size_t length, size_t kept, wide_key *restrict least) {
    const size_t groups = (2 * kept + LEAST_GROUPS - 1) / LEAST_GROUPS * LEAST_GROUPS;
    for (size_t i = 0; i < groups; i++) least[i] = HIGHEST_KEY;
    for (size_t first = 0; first + groups <= length; first += groups) {
        for (size_t part = 0; part < groups; part += LEAST_GROUPS) {
            for (size_t i = 0; i < LEAST_GROUPS; i++) {
                const wide_key key = key_of(r.elements[first + part + i], r.rule);
                least[part + i] = key < least[part + i] ? key : least[part + i];
            }
        }
    }
    sort_wide_keys(least, 1, groups);
    return (signed_lane)least[kept - 1];
}

typedef struct {
    i64 *positions;
    size_t count, kept;
    signed_lane bound; /* an element with a greater key is not among the first */
} candidates;

/* Returns false once no later element can be among the first. */
static bool admit(const row *r, candidates *c, size_t position) {
    c->positions[c->count++] = (i64)position;
    if (c->count < candidate_room(c->kept)) return true;
    sort_positions(r, c->positions, c->count);
    c->count = c->kept;
    const signed_lane last = key_at(r, c->positions, c->kept - 1);
    if (last == ~HIGHEST_KEY) return false;
    c->bound = (signed_lane)(last - 1); /* a later tie loses */
    return true;
}

static void gather_candidates(const row *r, candidates *c, size_t length) {
    const key_rule rule = r->rule;
    signed_lane keys[FILTER_KEYS] = {0};
    for (size_t first = 0; first < length; first += FILTER_KEYS) {
        const size_t count = smaller(FILTER_KEYS, length - first);
        for (size_t i = 0; i < count; i++) keys[i] = key_of(r->elements[first + i], rule);
        for (size_t i = 0; i < count; i += LANES) {
            mask within = (ivec)load((const lane *)keys + i) <= c->bound;
            while (RARELY(any(within))) {
                const size_t at = first_set(within);
                if (i + at >= count || !admit(r, c, first + i + at)) return;
                within &= ~first_lanes(at + 1);
            }
        }
    }
}

/* The least `depth` records, a constant, by an insertion that needs no branch. */
INLINE void keep_least(i64 *records, size_t count, size_t depth) {
    i64 least[FEW_KEPT + 1];
    UNROLLED for (size_t j = 0; j < depth; j++) least[j] = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        i64 moving = records[i];
        UNROLLED for (size_t j = 0; j < depth; j++) {
            const i64 held = least[j];
            least[j] = moving < held ? moving : held;
            moving = moving < held ? held : moving;
        }
    }
    UNROLLED for (size_t j = 0; j < depth; j++) if (j < count) records[j] = least[j];
}

/* Fails if dropped bits leave the order of the first `kept`, or of the next one, in doubt. */
static bool select_few(const row *r, i64 *records, size_t length, size_t kept) {
    const bool bits_dropped = pack(*r, records, NULL, length);
    if (kept + bits_dropped <= 2)
        keep_least(records, length, 2);
    else
        keep_least(records, length, FEW_KEPT + 1);
    for (size_t j = 0; bits_dropped && j < kept; j++)
        if (!((records[j] ^ records[j + 1]) >> r->position_bits)) return false;
    unpack(records, kept, r->position_bits);
    return true;
}

/* Leaves the first `kept` positions at the start of `scratch`. */
static void select_from_row(const row *r, void *scratch, size_t length, size_t kept) {
    if (length <= candidate_room(kept)) {
        if (kept > FEW_KEPT || !select_few(r, scratch, length, kept)) sort_row(r, scratch, length);
        return;
    }
    candidates c = {scratch, 0, kept, bound_of_first(*r, length, kept, scratch)};
    gather_candidates(r, &c, length);
    sort_positions(r, c.positions, c.count);
}

static void argsort(const sort_block *block) {
    const size_t length = block->length;
    const size_t kept = block->kept;
    row r = {block->from, key_rule_of(block->dtype, block->descending),
             64 - __builtin_clzll((length - 1) | 1)};
    i64 *to = block->to;
    for (size_t i = 0; i < block->rows; i++, r.elements += length, to += kept) {
        if (kept == length) {
            sort_row(&r, to, length);
        } else {
            select_from_row(&r, block->scratch, length, kept);
            memcpy(to, block->scratch, kept * sizeof *to);
        }
    }
}

PROVIDE_KERNELS(dtype) { sort_slots[dtype].argsort = argsort; }
