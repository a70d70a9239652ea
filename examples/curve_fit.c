/* Fits a cooling curve to readings by Newton's method, which needs second derivatives. The tensors
 * borrow the program's own memory: they read the readings where they lie, and write the answer into
 * a plain array. */
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

/* A made-up cup of tea. */
static struct {
    double minutes, degrees;
} readings[] = {{0, 90.3},  {2, 74.8},  {4, 63.6},  {6, 53.7},  {8, 47.1},  {10, 40.8},
                {13, 35.0}, {16, 30.1}, {20, 26.6}, {25, 23.2}, {30, 22.1}, {40, 20.5}};

enum { READINGS = sizeof readings / sizeof *readings, MAX_STEPS = 20 };
enum { ROOM, EXCESS, RATE, UNKNOWNS };

/* One field of every reading. */
static tn_tensor *column(double *first) {
    const int64_t stride = sizeof *readings / sizeof *first;
    return tn_wrap(TN_F64, TN_SHAPE(READINGS), &stride, first, NULL, NULL);
}

static tn_tensor *element(tn_tensor *vector, int i) { return tn_slice(vector, 0, i, i + 1, 1); }

/* How far the readings are from room + excess * exp(-rate * minutes). */
static tn_tensor *misfit(tn_tensor *unknowns) {
    tn_tensor *exponent = tn_multiply(element(unknowns, RATE), column(&readings[0].minutes));
    tn_tensor *excess = tn_multiply(element(unknowns, EXCESS), tn_exp(tn_negate(exponent)));
    tn_tensor *degrees = tn_add(element(unknowns, ROOM), excess);
    return tn_mean_squared_error(degrees, column(&readings[0].degrees));
}

/* Solves H step = gradient by conjugate gradients, which need H only as its product with a vector.
 * Since `tape` has recorded how the gradient came about, that product is one more backward pass. */
static tn_tensor *newton_step(tn_tape *tape, tn_tensor *gradient) {
    tn_tensor *step = tn_zeros_like(gradient), *residual = gradient, *direction = gradient;
    for (int i = 0; i < UNKNOWNS; i++) {
        tn_tensor *size = tn_matmul(residual, residual), *product;
        if (tn_item(size) == 0) break;
        tn_vjp(tape, gradient, direction, &product, 1);
        tn_tensor *length = tn_divide(size, tn_matmul(direction, product));
        step = tn_add(step, tn_multiply(length, direction));
        residual = tn_subtract(residual, tn_multiply(length, product));
        tn_tensor *shrinkage = tn_divide(tn_matmul(residual, residual), size);
        direction = tn_add(residual, tn_multiply(shrinkage, direction));
    }
    return step;
}

int main(void) {
    double fit[UNKNOWNS] = {[ROOM] = 18, [EXCESS] = 72, [RATE] = 0.1}; /* a rough guess */
    bool converged = false;

    for (int i = 0; i < MAX_STEPS && !converged && tn_error_code() == TN_OK; i++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *unknowns = tn_wrap(TN_F64, TN_SHAPE(UNKNOWNS), NULL, fit, NULL, NULL);
        tn_tape *outer = tn_tape_begin(&unknowns, 1);
        tn_tape *inner = tn_tape_begin(&unknowns, 1);
        tn_tensor *loss = misfit(unknowns), *gradient;
        tn_gradients(inner, loss, &gradient, 1); /* the outer tape records this too */
        tn_tape_end(inner);

        double slope = tn_item(tn_max(tn_abs(gradient), TN_ALL_AXES, 0));
        printf("step %d  misfit %.6f  gradient %.1e\n", i, tn_item(loss), slope);
        converged = slope < 1e-9;
        tn_assign_subtract(unknowns, newton_step(outer, gradient));
        tn_scope_end(scope);
    }
    if (tn_error_code() != TN_OK || !converged) {
        fprintf(stderr, "curve_fit: %s\n", tn_error_code() ? tn_error_message() : "no convergence");
        return EXIT_FAILURE;
    }
    printf("degrees = %.4f + %.4f exp(-%.6f minutes)\n", fit[ROOM], fit[EXCESS], fit[RATE]);
    return EXIT_SUCCESS;
}
