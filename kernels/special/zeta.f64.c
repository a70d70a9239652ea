/* zeta(s, q) and polygamma(n, x) = (-1)^(n + 1) n! zeta(n + 1, x), for moderate operands: the first
 * terms (q + k)^-s one by one, and the rest by the Euler-Maclaurin formula. Other lanes go to
 * zeta.c. Worst relative errors measured, with those lanes: 1.2e-7 in f32, 3.3e-13 in f64. */
#include "kernels/special/gamma.h"
#include "kernels/special/scalar.h"
#include "kernels/special/slots.h"
#include "kernels/special/stirling.h"
#include "kernels/special/tiles.h"

/* Within these, every term is a normal number. */
#define LARGEST_S 32.0
#define LARGEST_Q 0x1p28

INLINE mask is_moderate(vec s, vec q) {
    return (mask)(s > 1) & (mask)(s <= LARGEST_S) & (mask)(q >= 1 / LARGEST_Q) &
           (mask)(q <= LARGEST_Q);
}

INLINE vec term(vec s, vec base) { return exp_in_range(-s * log_in_range(base)); }

/* The sum over j of B(2 j) s (s + 1) ... (s + 2 j - 2) / ((2 j)! w^(2 j - 1)). */
INLINE vec corrections(vec s, vec w, int count) {
    const vec r = 1 / w;
    vec sum = splat(0), factor = s * r / 2;
    UNROLLED for (int j = 0; j < count; j++) {
        sum = vfma(splat(even_bernoulli[j]), factor, sum);
        factor *=
            (s + (2 * j + 1)) * (s + (2 * j + 2)) * (r * r * (1.0 / ((2 * j + 3) * (2 * j + 4))));
    }
    return sum;
}

/* Each pass runs over the whole tile, so that no vector waits on the one before. */
static void sum_series(const tile *in, lane excess, lane *out) {
    const int terms = in->dtype == TN_F32 ? 4 : 8;
    for (size_t i = 0; i < in->count; i += LANES) {
        const vec s = load(in->a + i) + excess, w = load(in->x + i) + (lane)terms;
        store(out + i, term(s, w) * (w / (s - 1) + 0.5 + corrections(s, w, 8)));
    }
    for (int k = terms - 2; k >= 0; k -= 2) {
        for (size_t i = 0; i < in->count; i += LANES) {
            const vec s = load(in->a + i) + excess, q = load(in->x + i);
            store(out + i, load(out + i) + term(s, q + (lane)(k + 1)) + term(s, q + (lane)k));
        }
    }
}

static void zeta_tile(const tile *in, lane *out) {
    sum_series(in, 0, out);
    for (size_t i = 0; i < in->count; i += LANES) {
        const mask rare = ~is_moderate(load(in->a + i), load(in->x + i));
        for (size_t j = 0; any(rare) && j < smaller(LANES, in->count - i); j++)
            if (rare[j]) out[i + j] = scalar_zeta(in->a[i + j], in->x[i + j]);
    }
}

/* The first two orders have kernels of their own. Returns whether `n` is one of them. */
static bool run_low_order(lane n, const lane *x, size_t count, lane *out) {
    if (n != 0 && n != 1) return false;
    const special_kernels *kernels = &special_slots[TN_F64];
    (n == 0 ? kernels->digamma
            : kernels->trigamma)(&(map_run){.out = out, .in = {x}, .count = count});
    return true;
}

static void polygamma_tile(const tile *in, lane *out) {
    const bool has_one_order = memcmp(in->a, in->a + 1, (in->count - 1) * sizeof(lane)) == 0;
    if (has_one_order && run_low_order(in->a[0], in->x, in->count, out)) return;
    sum_series(in, 1, out);
    for (size_t i = 0; i < in->count; i += LANES) {
        const vec n = load(in->a + i),
                  size = load(out + i) * exp_in_range(log_gamma_in_range(n + 1));
        store(out + i, choose((mask)(vround(n / 2) == n / 2), -size, size));
        const mask rare =
            ~(is_moderate(n + 1, load(in->x + i)) & (mask)(n >= 2) & (mask)(vround(n) == n));
        for (size_t j = 0; any(rare) && j < smaller(LANES, in->count - i); j++)
            if (rare[j] && !run_low_order(n[j], in->x + i + j, 1, out + i + j))
                out[i + j] = scalar_polygamma(n[j], in->x[i + j]);
    }
}

static const char *zeta_f32(const map_run *run) { return map_tiles(run, 2, TN_F32, zeta_tile); }
static const char *zeta_f64(const map_run *run) { return map_tiles(run, 2, TN_F64, zeta_tile); }
static const char *polygamma_f32(const map_run *run) {
    return map_tiles(run, 2, TN_F32, polygamma_tile);
}
static const char *polygamma_f64(const map_run *run) {
    return map_tiles(run, 2, TN_F64, polygamma_tile);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].zeta = zeta_f64;
    special_slots[dtype].polygamma = polygamma_f64;
    special_slots[TN_F32].zeta = zeta_f32;
    special_slots[TN_F32].polygamma = polygamma_f32;
}
