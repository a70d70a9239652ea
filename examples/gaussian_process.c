/* Gaussian process regression. It chooses its own length scale, amplitude and noise by maximizing
 * the likelihood of the data, with gradients through a Cholesky factorization, and draws the fit.
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tenon.h>

#include "support/options.h"

enum { LENGTH, AMPLITUDE, NOISE, HYPERPARAMETERS };
enum { MOST_POINTS = 2000, GRID = 241 };
static const double TRUE_NOISE = 0.2, LEAST_NOISE = 1e-3, WIDTH = 12;

typedef struct {
    tn_tensor *x, *y; /* f64 columns, [n, 1] */
} points;

static tn_tensor *true_curve(tn_tensor *x) {
    return tn_add(tn_sin(x), tn_multiply(tn_num(0.5), tn_sin(tn_multiply(x, tn_num(2.3)))));
}

/* Noisy readings on [0.5, 10.5], with none between 5 and 7. */
static points generate(int count, int seed) {
    tn_rng rng = tn_rng_from_seed((uint64_t)seed);
    tn_tensor *x = tn_random_uniform(&rng, TN_F64, TN_SHAPE(count, 1), 0.5, 8.5);
    x = tn_where(tn_less(x, tn_num(5)), x, tn_add(x, tn_num(2)));
    tn_tensor *noise = tn_random_normal(&rng, TN_F64, TN_SHAPE(count, 1), 0, TRUE_NOISE);
    return (points){x, tn_add(true_curve(x), noise)};
}

/* The unknowns are logarithms, which keeps the hyperparameters positive. */
static tn_tensor *hyperparameter(tn_tensor *logs, int which) {
    return tn_exp(tn_slice(logs, 0, which, which + 1, 1));
}

/* amplitude^2 exp(-(a - b)^2 / (2 length^2)), for each a and each b. */
static tn_tensor *covariance(tn_tensor *logs, tn_tensor *a, tn_tensor *b) {
    tn_tensor *apart = tn_divide(tn_subtract(a, tn_transpose(b)), hyperparameter(logs, LENGTH));
    return tn_multiply(tn_square(hyperparameter(logs, AMPLITUDE)),
                       tn_exp(tn_multiply(tn_square(apart), tn_num(-0.5))));
}

/* L, where L L^T is the covariance of the readings. A little noise keeps that positive definite. */
static tn_tensor *factor_of(tn_tensor *logs, points data) {
    const int64_t n = tn_dim(data.x, 0);
    tn_tensor *noise = tn_square(tn_add(hyperparameter(logs, NOISE), tn_num(LEAST_NOISE)));
    return tn_cholesky(
        tn_add(covariance(logs, data.x, data.x), tn_multiply(noise, tn_eye(TN_F64, n, n))), 0);
}

/* Minus the log likelihood of a reading, but for a constant: |L^-1 y|^2 / 2 + log det L, over n. */
static tn_tensor *surprise(tn_tensor *const *logs, size_t count, void *user) {
    (void)count;
    const points *data = user;
    tn_tensor *factor = factor_of(logs[0], *data);
    tn_tensor *whitened = tn_solve_triangular(factor, data->y, 0);
    return tn_add(tn_multiply(tn_mean(tn_square(whitened), TN_ALL_AXES, 0), tn_num(0.5)),
                  tn_mean(tn_log(tn_matrix_diag_part(factor)), TN_ALL_AXES, 0));
}

typedef struct {
    int count;
    double x[MOST_POINTS], y[MOST_POINTS];
    double grid[GRID], truth[GRID], mean[GRID], deviation[GRID];
} picture;

/* With V = L^-1 K(data, grid), the curve has the mean V^T L^-1 y, and at each place its prior
 * variance less the squares of V's column. */
static void predict(tn_tensor *logs, points data, picture *p) {
    for (int i = 0; i < GRID; i++) p->grid[i] = WIDTH * i / (GRID - 1);
    tn_tensor *grid = tn_from_data(TN_F64, TN_SHAPE(GRID, 1), p->grid);
    tn_tensor *factor = factor_of(logs, data);
    tn_tensor *v = tn_solve_triangular(factor, covariance(logs, data.x, grid), 0);
    tn_tensor *mean = tn_matmul(tn_transpose(v), tn_solve_triangular(factor, data.y, 0));
    tn_tensor *variance =
        tn_subtract(tn_square(hyperparameter(logs, AMPLITUDE)), tn_vector_dot(v, v, 0));
    tn_read(data.x, p->x, (size_t)p->count * sizeof *p->x);
    tn_read(data.y, p->y, (size_t)p->count * sizeof *p->y);
    tn_read(true_curve(grid), p->truth, sizeof p->truth);
    tn_read(mean, p->mean, sizeof p->mean);
    tn_read(tn_sqrt(tn_relu(variance)), p->deviation, sizeof p->deviation);
}

/* From the data's units to pixels. The plot shows y from -3 to 3. */
static double across(double x) { return 50 + 60 * x; }
static double down(double y) { return 240 - 60 * fmax(-3, fmin(y, 3)); }

static void draw_axes(FILE *svg) {
    for (int y = -3; y <= 3; y++)
        fprintf(svg,
                "<path d='M50 %g H770' stroke='#e3e3e3'/>"
                "<text x='40' y='%g' text-anchor='end'>%d</text>\n",
                down(y), down(y) + 4, y);
    for (int x = 0; x <= WIDTH; x += 2)
        fprintf(svg, "<text x='%g' y='442' text-anchor='middle'>%d</text>\n", across(x), x);
}

static void draw_curve(FILE *svg, const picture *p, const double *y, const char *style) {
    fprintf(svg, "<polyline fill='none' %s points='", style);
    for (int i = 0; i < GRID; i++) fprintf(svg, "%.1f,%.1f ", across(p->grid[i]), down(y[i]));
    fputs("'/>\n", svg);
}

static bool draw(const char *path, const picture *p, const char *title) {
    FILE *svg = fopen(path, "w");
    if (!svg) return false;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='460' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='800' height='460' fill='white'/>\n"
            "<text x='50' y='24' font-size='16'>Gaussian process: %s</text>\n"
            "<text x='50' y='44' fill='#555'>Dots: readings. Line: mean. Band: two standard "
            "deviations. Dashes: the true curve.</text>\n",
            title);
    draw_axes(svg);
    fputs("<polygon fill='#2a6fbb' fill-opacity='0.2' points='", svg);
    for (int step = 0; step < 2 * GRID; step++) {
        const int i = step < GRID ? step : 2 * GRID - 1 - step; /* out above, and back below */
        const double y = p->mean[i] + (step < GRID ? 2 : -2) * p->deviation[i];
        fprintf(svg, "%.1f,%.1f ", across(p->grid[i]), down(y));
    }
    fputs("'/>\n", svg);
    draw_curve(svg, p, p->truth, "stroke='#c8501e' stroke-width='1.5' stroke-dasharray='6 4'");
    draw_curve(svg, p, p->mean, "stroke='#2a6fbb' stroke-width='2'");
    for (int i = 0; i < p->count; i++)
        fprintf(svg, "<circle cx='%.1f' cy='%.1f' r='2.5'/>\n", across(p->x[i]), down(p->y[i]));
    fputs("</svg>\n", svg);
    const bool failed = ferror(svg);
    return fclose(svg) == 0 && !failed;
}

int main(int argc, char **argv) {
    static picture p = {.count = 80};
    const char *path = "gaussian_process.svg";
    int seed = 1;
    options_parse(
        argc, argv, "gaussian_process",
        "Fits a Gaussian process to generated readings, and draws it.",
        (option[]){{"--points", "N", "how many readings", .number = &p.count, .low = 10,
                    .high = MOST_POINTS},
                   {"--seed", "N", "draws other readings", .number = &seed, .high = 1000000},
                   {"--svg", "FILE", "where the picture goes", .text = &path},
                   {0}});

    tn_scope scope = tn_scope_begin();
    points data = generate(p.count, seed);
    const double guess[HYPERPARAMETERS] = {[LENGTH] = 1, [AMPLITUDE] = 1, [NOISE] = 0.5};
    tn_tensor *logs = tn_log(tn_from_data(TN_F64, TN_SHAPE(HYPERPARAMETERS), guess));
    tn_lbfgs_result fit;
    tn_lbfgs(&logs, 1, surprise, &data, (tn_lbfgs_options){.gradient_tolerance = 1e-6}, &fit);
    predict(logs, data, &p);
    double found[HYPERPARAMETERS];
    tn_read(tn_exp(logs), found, sizeof found);
    tn_scope_end(scope);
    if (tn_error_code() != TN_OK) {
        fprintf(stderr, "gaussian_process: %s\n", tn_error_message());
        return EXIT_FAILURE;
    }

    char title[100];
    snprintf(title, sizeof title, "length %.3f, amplitude %.3f, noise %.3f", found[LENGTH],
             found[AMPLITUDE], found[NOISE] + LEAST_NOISE);
    if (!draw(path, &p, title)) {
        fprintf(stderr, "gaussian_process: %s: %s\n", path, strerror(errno));
        return EXIT_FAILURE;
    }
    int inside = 0;
    for (int i = 0; i < GRID; i++) inside += fabs(p.truth[i] - p.mean[i]) <= 2 * p.deviation[i];
    printf("%d steps of L-BFGS, to a gradient of %.0e\n", (int)fit.iterations,
           fit.largest_gradient);
    printf("%s (the true noise is %g)\n", title, TRUE_NOISE);
    printf("the band holds %d%% of the true curve\ndrew %s\n", 100 * inside / GRID, path);
    return EXIT_SUCCESS;
}
