/* Implicit QR iteration, in double whatever the dtype. Only the vectors rotate in the dtype's own
 * precision, many sweeps at a time on a strip that stays in the cache. */
#include "runtime/engines/linalg/diagonalize.h"

#include <complex.h>
#include <float.h>
#include <math.h>

#include "kernels/tuning.h"

enum { MOST_SWEEPS_PER_VALUE = 60 };

static rotated_vectors take_vectors(const solver *real, arena *scratch, int64_t n) {
    rotated_vectors v = {.rows = take_padded(real, scratch, n, n)};
    v.rotations = take_scratch(scratch, tuned_rotation_sweeps * n, sizeof *v.rotations);
    v.sweeps = take_scratch(scratch, tuned_rotation_sweeps, sizeof *v.sweeps);
    return v;
}

condensed take_condensed(const solver *s, arena *scratch, int64_t n, bool is_bidiagonal,
                         bool wants_vectors) {
    condensed c = {.real = solver_for(part_dtype(s->dtype)),
                   .n = n,
                   .is_bidiagonal = is_bidiagonal,
                   .wants_vectors = wants_vectors};
    c.real.uses_pool = s->uses_pool;
    c.diagonal = take_scratch(scratch, n, sizeof(double));
    c.off_diagonal = take_scratch(scratch, n, sizeof(double));
    if (!wants_vectors) return c;
    c.left = take_vectors(&c.real, scratch, n);
    if (is_bidiagonal) c.right = take_vectors(&c.real, scratch, n);
    if (s->uses_lapack)
        c.lapack_work = take_scratch(
            scratch, 2 * n + (int64_t)lapack_work_elements((size_t)n, is_bidiagonal), c.real.size);
    return c;
}

typedef struct {
    const condensed *c;
    const rotated_vectors *v;
} rotation_job;

static void rotate_strip(void *context, int64_t task, int worker) {
    (void)worker;
    const rotation_job *job = context;
    const solver *s = &job->c->real;
    const int64_t width = tuned_rotation_strip_bytes / (int64_t)s->size;
    const givens_rotation *next = job->v->rotations;
    for (int64_t i = 0; i < job->v->sweep_count; i++) {
        const struct sweep sweep = job->v->sweeps[i];
        const matrix rows = block_at(s, job->v->rows, sweep.first, task * width);
        s->kernels->rotate_rows(&rows, (size_t)least(width, job->c->n - task * width), next,
                                (size_t)sweep.count);
        next += sweep.count;
    }
}

static void apply_sweeps(const condensed *c, rotated_vectors *v) {
    if (!v->sweep_count) return;
    run_solver_tasks(&c->real, 4.0 * (double)(v->rotation_count * c->n),
                     divide_up(c->n * (int64_t)c->real.size, tuned_rotation_strip_bytes),
                     rotate_strip, &(rotation_job){c, v});
    v->rotation_count = v->sweep_count = 0;
}

/* Room for the rotations of rows first to last, or NULL if there are no vectors. */
static givens_rotation *begin_sweep(const condensed *c, rotated_vectors *v, int64_t first,
                                    int64_t last) {
    if (!v->rotations) return NULL;
    if (v->sweep_count == tuned_rotation_sweeps) apply_sweeps(c, v);
    v->sweeps[v->sweep_count++] = (struct sweep){first, last - first};
    v->rotation_count += last - first;
    return v->rotations + v->rotation_count - (last - first);
}

/* The rotation that takes (x, y) to (length, 0). */
static inline givens_rotation givens(double x, double y, double *length) {
    const double squares = x * x + y * y;
    if (LIKELY(squares > 0x1p-900)) {
        *length = sqrt(squares);
        return (givens_rotation){x / *length, y / *length};
    }
    const double larger = fmax(fabs(x), fabs(y));
    *length = 0;
    if (larger == 0) return (givens_rotation){1, 0};
    const double ratio = hypot(x / larger, y / larger);
    *length = larger * ratio;
    return (givens_rotation){x / larger / ratio, y / larger / ratio};
}

/* Chases a bulge from `first` to `last`, with Wilkinson's shift: the eigenvalue of the last 2 by 2
 * block that is nearer its last element. */
static void sweep_tridiagonal(condensed *c, int64_t first, int64_t last) {
    double *d = c->diagonal;
    double *e = c->off_diagonal;
    givens_rotation *record = begin_sweep(c, &c->left, first, last);
    const double ratio = (d[last - 1] - d[last]) / (2 * e[last - 1]);
    const double shift = d[last] - e[last - 1] / (ratio + copysign(sqrt(ratio * ratio + 1), ratio));
    double own = d[first];
    double beside = e[first];
    double x = own - shift;
    double bulge = beside;
    for (int64_t i = first; i < last; i++) {
        double length;
        const givens_rotation g = givens(x, bulge, &length);
        if (i > first) e[i - 1] = length;
        const double mixed = g.sine * (d[i + 1] - own) + g.cosine * (2 * beside);
        d[i] = own + g.sine * mixed;
        own = d[i + 1] - g.sine * mixed;
        x = g.cosine * mixed - beside;
        bulge = g.sine * e[i + 1];
        beside = g.cosine * e[i + 1];
        if (record) record[i - first] = g;
    }
    d[last] = own;
    e[last - 1] = x;
}

/* Demmel and Kahan's sweep without a shift. It subtracts nothing, so it keeps tiny singular values
 * accurate, and it moves a zero on the diagonal to the end. */
static void sweep_without_shift(condensed *c, int64_t first, int64_t last, givens_rotation *lefts,
                                givens_rotation *rights) {
    double *d = c->diagonal;
    double *e = c->off_diagonal;
    givens_rotation left = {1, 0};
    givens_rotation right = {1, 0};
    for (int64_t i = first; i < last; i++) {
        double length;
        right = givens(d[i] * right.cosine, e[i], &length);
        if (i > first) e[i - 1] = left.sine * length;
        left = givens(left.cosine * length, d[i + 1] * right.sine, &d[i]);
        if (lefts) lefts[i - first] = left, rights[i - first] = right;
    }
    e[last - 1] = d[last] * right.cosine * left.sine;
    d[last] *= right.cosine * left.cosine;
}

/* Of [[x, y], [0, z]]. The two have the product |x z|. */
static double smaller_singular_value(double x, double y, double z) {
    const double sum = fabs(x) + fabs(z);
    const double gap = fabs(x) - fabs(z);
    return 2 * fabs(x * z) / (sqrt(sum * sum + y * y) + sqrt(gap * gap + y * y));
}

static bool has_negligible_pivot(const condensed *c, int64_t first, int64_t last) {
    double smallest = INFINITY;
    double largest = 0;
    for (int64_t i = first; i <= last; i++) {
        const double size = fabs(c->diagonal[i]);
        const double beside = i < last ? fabs(c->off_diagonal[i]) : 0;
        smallest = size < smallest ? size : smallest;
        largest = size + beside > largest ? size + beside : largest;
    }
    return smallest <= DBL_EPSILON * largest;
}

/* Golub and Kahan's sweep: a QR step on B^T B, done by rotating B from both sides in turn. */
static void sweep_bidiagonal(condensed *c, int64_t first, int64_t last) {
    double *d = c->diagonal;
    double *e = c->off_diagonal;
    givens_rotation *lefts = begin_sweep(c, &c->left, first, last);
    givens_rotation *rights = begin_sweep(c, &c->right, first, last);
    const double shift = smaller_singular_value(d[last - 1], e[last - 1], d[last]);
    if (shift * shift <= DBL_EPSILON * d[first] * d[first] ||
        has_negligible_pivot(c, first, last)) {
        sweep_without_shift(c, first, last, lefts, rights);
        return;
    }
    double own = d[first];
    double beside = e[first];
    double x = (fabs(own) - shift) * (copysign(1, own) + shift / own);
    double bulge = beside;
    for (int64_t i = first; i < last; i++) {
        double length;
        const givens_rotation right = givens(x, bulge, &length);
        if (i > first) e[i - 1] = length;
        const givens_rotation left =
            givens(right.cosine * own + right.sine * beside, right.sine * d[i + 1], &d[i]);
        const double above = right.cosine * beside - right.sine * own;
        const double below = right.cosine * d[i + 1];
        x = left.cosine * above + left.sine * below;
        own = left.cosine * below - left.sine * above;
        bulge = left.sine * e[i + 1];
        beside = left.cosine * e[i + 1];
        if (lefts) lefts[i - first] = left, rights[i - first] = right;
    }
    d[last] = own;
    e[last - 1] = x;
}

/* Sweeps the last block that no negligible element splits, until every block is one value. */
static bool iterate(condensed *c) {
    const double epsilon = (c->real.dtype == TN_F32 ? FLT_EPSILON : DBL_EPSILON) / 2;
    const double *d = c->diagonal;
    double *e = c->off_diagonal;
    int64_t sweeps = 0;
    e[c->n - 1] = 0;
    for (int64_t last = c->n - 1; last > 0;) {
        int64_t first = last;
        while (first > 0 &&
               fabs(e[first - 1]) > epsilon * (fabs(d[first - 1]) + fabs(d[first]) + epsilon))
            first--;
        if (first > 0) e[first - 1] = 0;
        if (first == last)
            last--;
        else if (sweeps++ == MOST_SWEEPS_PER_VALUE * c->n)
            return false;
        else
            (c->is_bidiagonal ? sweep_bidiagonal : sweep_tridiagonal)(c, first, last);
    }
    return true;
}

static void exchange_vectors(const condensed *c, const rotated_vectors *v, int64_t i, int64_t j) {
    if (v->rotations)
        c->real.kernels->swap_rows(address_of(&c->real, v->rows, i, 0),
                                   address_of(&c->real, v->rows, j, 0), (size_t)c->n);
}

/* By selection, which moves each vector at most once. */
static void sort_values(condensed *c) {
    double *d = c->diagonal;
    const double direction = c->is_bidiagonal ? -1 : 1;
    for (int64_t i = 0; c->is_bidiagonal && i < c->n; i++) {
        if (d[i] < 0 && c->wants_vectors)
            c->real.kernels->scale(address_of(&c->real, c->right.rows, i, 0), -1, (size_t)c->n);
        d[i] = fabs(d[i]);
    }
    for (int64_t i = 0; i < c->n; i++) {
        int64_t best = i;
        double value = d[i];
        for (int64_t j = i + 1; j < c->n; j++)
            if (direction * d[j] < direction * value) value = d[best = j];
        if (best == i) continue;
        d[best] = d[i];
        d[i] = value;
        exchange_vectors(c, &c->left, i, best);
        exchange_vectors(c, &c->right, i, best);
    }
}

static bool divide_and_conquer(condensed *c) {
    const solver *s = &c->real;
    const matrix given = dense_matrix(c->lapack_work, c->n);
    for (int64_t i = 0; i < c->n; i++) {
        write_scalar(s, address_of(s, given, 0, i), c->diagonal[i]);
        write_scalar(s, address_of(s, given, 1, i), i + 1 < c->n ? c->off_diagonal[i] : 0);
    }
    if (!lapack_diagonalize(&(lapack_problem){
            s->dtype, (size_t)c->n, given.data, address_of(s, given, 1, 0), c->left.rows.data,
            c->right.rows.data, (size_t)c->left.rows.row_stride, address_of(s, given, 2, 0)}))
        return false;
    for (int64_t i = 0; i < c->n; i++)
        c->diagonal[i] = creal(read_scalar(s, address_of(s, given, 0, i)));
    c->right.rows = transposed(c->right.rows);
    return true;
}

bool diagonalize(condensed *c) {
    if (c->lapack_work && divide_and_conquer(c)) return true;
    const int64_t padded = round_up(c->n, ROW_PADDING);
    if (c->left.rotations) set_identity(&c->real, c->left.rows, c->n, padded);
    if (c->right.rotations) set_identity(&c->real, c->right.rows, c->n, padded);
    if (!iterate(c)) return false;
    apply_sweeps(c, &c->left);
    apply_sweeps(c, &c->right);
    sort_values(c);
    return true;
}

void write_values(const condensed *c, void *values, int exponent) {
    for (int64_t i = 0; i < c->n; i++)
        write_scalar(&c->real, (char *)values + (size_t)i * c->real.size,
                     exponent ? ldexp(c->diagonal[i], exponent) : c->diagonal[i]);
}

void write_vectors(const solver *s, const condensed *c, const rotated_vectors *vectors, matrix to,
                   int64_t rows) {
    const int64_t parts = (int64_t)(s->size / c->real.size);
    const int64_t overwritten = parts == 1 ? c->n : 0;
    zero_block(s, block_at(s, to, overwritten, 0), rows - overwritten, c->n);
    copy_block(&c->real, (matrix){to.data, to.row_stride * parts, parts}, transposed(vectors->rows),
               c->n, c->n);
}
