/* The gradient of x^2 at 1, 2 and 3. */
#include <tenon.h>

int main(void) {
    tn_scope scope = tn_scope_begin();
    tn_tensor *x = tn_from_data(TN_F32, TN_SHAPE(3), (float[]){1, 2, 3}), *gradient;
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_gradients(tape, tn_square(x), &gradient, 1);
    if (tn_print(gradient) != TN_OK) fprintf(stderr, "%s\n", tn_error_message());
    tn_scope_end(scope); /* frees the tape and the tensors */
    return tn_error_code() != TN_OK;
}
