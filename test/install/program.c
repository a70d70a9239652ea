/* Valid as C11 and as C++11. Prints the gradient of sum(x * x) at [[1, 2], [3, 4]]. */
#include <tenon.h>

/* A host may use any name that the library uses inside. */
int dispatch(void);
int dispatch(void) { return 0; }

int main(void) {
    const float values[] = {1, 2, 3, 4};
    tn_scope scope = tn_scope_begin();
    tn_tensor *x = tn_from_data(TN_F32, TN_SHAPE(2, 2), values);
    tn_tape *tape = tn_tape_begin(&x, 1);
    tn_tensor *total = tn_sum(tn_sum(tn_multiply(x, x), TN_AXES(-1), 0), TN_ALL_AXES, 0);
    tn_tensor *gradient = NULL;
    tn_gradients(tape, total, &gradient, 1);
    tn_print(gradient);
    tn_scope_end(scope);
    return tn_error_code() == TN_OK ? dispatch() : 1;
}
