/* Asking whether a tensor may be written, for code that checks everything before it writes. */
#include "runtime/core/overlap.h"

tn_status tn_check_writable(tn_tensor *x) {
    return check_writable("check_writable", "the tensor", x);
}
