/* A plugin that leaves the library with a pool running, and the calling thread with a scope open.
 */
#include "tenon.h"

double plugin_sum(void);

double plugin_sum(void) {
    tn_set_threads(3);
    tn_scope_begin();
    tn_tensor *x = tn_ones(TN_F32, TN_SHAPE(1 << 20));
    return tn_item(tn_sum(tn_add(x, x), TN_ALL_AXES, 0));
}
