/* Makes the mistake that its argument names, for AddressSanitizer to report. */
#include <string.h>

#include "tenon.h"

int main(int count, char **arguments) {
    const char *mistake = count == 2 ? arguments[1] : "";
    const tn_scope outer = tn_scope_begin();
    tn_tensor *live = tn_ones(TN_F32, TN_SHAPE(4));
    const tn_scope inner = tn_scope_begin();
    tn_tensor *ended = tn_ones(TN_F32, TN_SHAPE(4));
    const float *data = tn_data(ended);
    tn_scope_end(inner);
    tn_tensor *released = tn_ones(TN_F32, TN_SHAPE(4));
    tn_release(released);
    tn_ones(TN_F32, TN_SHAPE(4)); /* a cache would hand out the same block again */

    if (!strcmp(mistake, "release-twice")) tn_release(released);
    if (!strcmp(mistake, "release")) tn_release(ended);
    if (!strcmp(mistake, "keep")) tn_keep(ended);
    if (!strcmp(mistake, "add")) tn_add(live, ended);
    if (!strcmp(mistake, "reshape")) tn_reshape(ended, TN_SHAPE(2, 2));
    if (!strcmp(mistake, "matmul")) tn_matmul(live, ended);
    if (!strcmp(mistake, "concat")) tn_concat((tn_tensor *[]){live, ended}, 2, 0);
    if (!strcmp(mistake, "clip")) tn_global_norm(&ended, 1);
    if (!strcmp(mistake, "assign")) tn_assign(ended, live);
    if (!strcmp(mistake, "tape")) tn_tape_begin(&ended, 1);
    if (!strcmp(mistake, "shape")) tn_shape_of(ended);
    if (!strcmp(mistake, "print")) tn_print(ended);
    if (!strcmp(mistake, "data")) tn_num(data[0]);
    tn_scope_end(outer);
    return tn_error_code();
}
