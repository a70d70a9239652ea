/* Costs are cycles for each point of a panel, as measured with AVX2. Only their ratios matter. */
#include "runtime/engines/fft/plan.h"

#include <math.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/dims.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/pool.h"

enum { ROWS_COST = 10, STEP_COST = 8, PANEL_COST = 40, SWEEP_COST = 4, UNITS_PER_CYCLE = 3 };

/* Plans stop here, so that no size overflows and a panel's places fit 32 bits. */
#define LONGEST_LINE ((int64_t)1 << 40)

static int64_t lanes_of(tn_dtype dtype) { return (int64_t)fft_slots[dtype].lanes; }

static int64_t panel_bytes(tn_dtype dtype, int64_t length) {
    return length * lanes_of(dtype) * (int64_t)dtype_size(dtype);
}

/* Fills in the radices, and says whether there are any that suit. The last pass needs no twiddles,
 * so it gets the largest. */
static bool find_radices(int64_t length, fft_passes *passes) {
    const int twos = __builtin_ctzll((uint64_t)length);
    const int fours = twos % 3 == 2 ? 1 : twos % 3 == 1 && twos > 1 ? 2 : 0;
    int64_t rest = length >> twos;
    passes->length = (size_t)length;
    passes->count = 0;
    if (twos == 1) passes->radices[passes->count++] = 2;
    for (int i = 0; i < fours; i++) passes->radices[passes->count++] = 4;
    for (uint8_t radix = 3; radix <= FFT_LARGEST_RADIX && (rest > 1 || radix <= 7); radix += 2) {
        for (; rest % radix == 0; rest /= radix) passes->radices[passes->count++] = radix;
        for (int i = 0; radix == 7 && i < (twos - 2 * fours) / 3; i++)
            passes->radices[passes->count++] = 8;
    }
    return rest == 1;
}

static bool is_smooth(int64_t length) { return find_radices(length, &(fft_passes){0}); }

bool fits_a_panel(tn_dtype dtype, int64_t length) {
    return length <= tuned_l2_bytes / panel_bytes(dtype, 1) && is_smooth(length);
}

/* Of one panel of a smooth length, with `copy_cost` to move each point in and out. */
static double panel_cost(tn_dtype dtype, int64_t length, double copy_cost) {
    static const double of_radix[] = {[2] = 1.8, [3] = 2.2, 2.3, 3.2, [7] = 4.2, 3.2};
    fft_passes passes;
    find_radices(length, &passes);
    double cost = copy_cost;
    for (size_t i = 0; i < passes.count; i++)
        cost += passes.radices[i] <= 8 ? of_radix[passes.radices[i]] : 4 + 0.8 * passes.radices[i];
    /* Each doubling past half of L1 moves more of the work to slower caches. */
    const double doublings = log2((double)panel_bytes(dtype, length) * 2 / (double)tuned_l1_bytes);
    return PANEL_COST + (double)length * (cost + 1.5 * fmax(doublings, 0));
}

typedef struct {
    int64_t length;
    int64_t height; /* of its split, or 0 */
    double cost;
} method;

static method cheaper(method a, method b) { return b.cost < a.cost ? b : a; }

static method split_at(tn_dtype dtype, int64_t height, int64_t columns) {
    const int64_t lanes = lanes_of(dtype);
    return (method){height * columns, height,
                    (double)divide_up(columns, lanes) * panel_cost(dtype, height, STEP_COST) +
                        (double)divide_up(height, lanes) * panel_cost(dtype, columns, STEP_COST)};
}

static method best_for_smooth(const fft_request *request, int64_t length) {
    const tn_dtype dtype = request->dtype;
    method best = {length, 0, INFINITY};
    if (fits_a_panel(dtype, length))
        best.cost = panel_cost(dtype, length, ROWS_COST) /
                    (request->batch == FEW_ROWS ? 1 : (double)lanes_of(dtype));
    if (request->batch == COLUMNS) return best;
    /* A smooth length has a divisor within a radix of its square root. */
    for (int64_t height = (int64_t)sqrt((double)length), tried = 0; height > 1 && tried < 12;
         height--) {
        if (length % height) continue;
        best = cheaper(best, split_at(dtype, height, length / height));
        best = cheaper(best, split_at(dtype, length / height, height));
        tried++;
    }
    return best;
}

/* Bluestein's identity jk = (j^2 + k^2 - (k - j)^2) / 2 makes a transform of any length n a
 * convolution with a chirp, which transforms of any length from 2n - 1 on can do. */
static method best_method(const fft_request *request) {
    static const int64_t odd_parts[] = {1, 3, 5, 7, 9, 15, 25, 35, 45};
    const int64_t n = request->length;
    method best = is_smooth(n) ? best_for_smooth(request, n) : (method){n, 0, INFINITY};
    fft_passes passes;
    const bool has_small_radices =
        find_radices(n, &passes) && (n == 1 || passes.radices[passes.count - 1] <= 13);
    if (request->batch == COLUMNS || has_small_radices) return best;
    for (size_t i = 0; i < sizeof odd_parts / sizeof *odd_parts; i++) {
        int64_t padded = odd_parts[i];
        while (padded < 2 * n - 1) padded *= 2;
        method convolution = best_for_smooth(request, padded);
        convolution.cost = 2 * convolution.cost + 3 * PANEL_COST +
                           SWEEP_COST * (double)(2 * padded + n) / (double)lanes_of(request->dtype);
        best = cheaper(best, convolution);
    }
    return best;
}

/* Sets an entry to exp(-2 pi i j / n). The angle is first reduced, in integers, to within an eighth
 * of a turn, so that each part is right to about half a unit of 1's last place. */
static void set_root(tn_dtype dtype, void *table, int64_t index, int64_t j, int64_t n) {
    const int64_t quarters = (8 * j + n) / (2 * n);
    const double angle = (double)(M_PIl / 2 * (long double)(4 * j - quarters * n) / (long double)n);
    const double c = cos(angle), s = sin(angle);
    const double turned[] = {c, -s, -c, s};
    const double parts[] = {turned[quarters % 4] + 0, turned[(quarters + 1) % 4] + 0};
    if (dtype == TN_C128)
        memcpy((double *)table + 2 * index, parts, sizeof parts);
    else
        memcpy((float *)table + 2 * index, (float[]){(float)parts[0], (float)parts[1]},
               2 * sizeof(float));
}

/* Deals out a block. Without one, it only counts the bytes. */
typedef struct {
    char *block;
    size_t used, number_bytes;
} arena;

static void *take_bytes(arena *a, size_t bytes) {
    void *start = a->block ? a->block + a->used : NULL;
    a->used += (size_t)round_up((int64_t)bytes, MEMORY_ALIGNMENT);
    return start;
}

static void *take_numbers(arena *a, int64_t count) {
    return take_bytes(a, (size_t)count * a->number_bytes);
}

/* A frequency's digits, lowest first, say which span it lies in after each pass. */
static void make_passes(arena *a, tn_dtype dtype, int64_t length, fft_passes *passes) {
    find_radices(length, passes);
    void *roots = take_numbers(a, length);
    uint32_t *places = take_bytes(a, (size_t)(length + 1) * sizeof *places);
    if (!a->block) return;
    for (int64_t j = 0; j < length; j++) set_root(dtype, roots, j, j, length);
    places[0] = 0;
    places[length] = (uint32_t)length;
    for (size_t i = 0, known = 1, span = (size_t)length; i < passes->count; i++) {
        span /= passes->radices[i];
        for (size_t k = known; k < known * passes->radices[i]; k++)
            places[k] = places[k - known] + (uint32_t)span;
        known *= passes->radices[i];
    }
    passes->roots = roots;
    passes->places = places;
}

static void make_split(arena *a, fft_plan *plan, int64_t height) {
    const tn_dtype dtype = plan->request.dtype;
    const int64_t n = plan->smooth_length, lanes = lanes_of(dtype);
    const int64_t panels = divide_up(n / height, lanes);
    make_passes(a, dtype, n / height, &plan->second);
    plan->lane_twiddles = take_numbers(a, height * lanes);
    plan->panel_twiddles = take_numbers(a, panels * height);
    for (int64_t k = 0; a->block && k < height; k++) {
        for (int64_t i = 0; i < lanes; i++)
            set_root(dtype, plan->lane_twiddles, k * lanes + i, k * i, n);
        for (int64_t i = 0; i < panels; i++)
            set_root(dtype, plan->panel_twiddles, i * height + k, k * i * lanes, n);
    }
}

static void conjugate_into(tn_dtype dtype, void *to, const void *from) {
    memcpy(to, from, dtype_size(dtype));
    if (dtype == TN_C128)
        ((double *)to)[1] *= -1;
    else
        ((float *)to)[1] *= -1;
}

static void make_chirp(arena *a, fft_plan *plan) {
    const tn_dtype dtype = plan->request.dtype;
    const int64_t n = plan->request.length, padded = plan->smooth_length;
    const int64_t size = (int64_t)a->number_bytes;
    char *chirp = plan->chirp = take_numbers(a, n);
    char *filter = plan->filter = take_numbers(a, padded);
    if (!a->block) return;
    memset(filter, 0, (size_t)(padded * size));
    for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j + 1) % (2 * n), j++) {
        set_root(dtype, chirp, j, square, 2 * n);
        conjugate_into(dtype, filter + j * size, chirp + j * size);
        conjugate_into(dtype, filter + (j ? padded - j : 0) * size, chirp + j * size);
    }
}

static void make_tables(arena *a, fft_plan *plan, int64_t height) {
    const tn_dtype dtype = plan->request.dtype;
    const int64_t n = plan->request.length;
    take_bytes(a, sizeof *plan);
    make_passes(a, dtype, height ? height : plan->smooth_length, &plan->first);
    if (height) make_split(a, plan, height);
    if (plan->smooth_length != n) make_chirp(a, plan);
    if (!plan->request.halved) return;
    /* -i is another quarter of a turn. */
    plan->untangling = take_numbers(a, n / 2);
    for (int64_t k = 1; a->block && k <= n / 2; k++)
        set_root(dtype, plan->untangling, k - 1, 2 * k + n, 4 * n);
}

fft_plan *plan_fft(thread_state *thread, const fft_request *request, const char *function) {
    if (request->length > LONGEST_LINE)
        return REFUSE(function, TN_ERROR_SHAPE, "a line is longer than the limit of 2^40 points");
    const method best = best_method(request);
    fft_plan draft = {.request = *request,
                      .smooth_length = best.length,
                      .cost = best.cost * UNITS_PER_CYCLE,
                      .is_split = best.height > 0};
    arena counted = {.number_bytes = dtype_size(request->dtype)};
    make_tables(&counted, &draft, best.height);
    fft_plan *plan = memory_allocate(thread, counted.used, function);
    if (!plan) return NULL;
    *plan = draft;
    plan->header.bytes = counted.used;
    make_tables(&(arena){(char *)plan, 0, counted.number_bytes}, plan, best.height);
    return plan;
}
