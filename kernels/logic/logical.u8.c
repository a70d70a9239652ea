/* Logic on bools. Borrowed memory may hold any byte, and all but 0 are true. */
#include "kernels/compare/slots.h"
#include "kernels/logic/slots.h"
#include "kernels/loops/map.h"

INLINE mask invert(operands in) { return (mask)(in.x == 0); }
INLINE mask both(operands in) { return (mask)(in.x != 0) & (mask)(in.y != 0); }
INLINE mask either(operands in) { return (mask)((in.x | in.y) != 0); }
INLINE mask differ(operands in) { return (mask)(in.x == 0) ^ (mask)(in.y == 0); }
INLINE mask agree(operands in) { return ~differ(in); }

static const char *run_invert(const map_run *run) { return map_test(run, 1, invert); }
static const char *run_both(const map_run *run) { return map_test(run, 2, both); }
static const char *run_either(const map_run *run) { return map_test(run, 2, either); }
static const char *run_differ(const map_run *run) { return map_test(run, 2, differ); }
static const char *run_agree(const map_run *run) { return map_test(run, 2, agree); }

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    logic_slots[TN_BOOL].invert = run_invert;
    logic_slots[TN_BOOL].both = run_both;
    logic_slots[TN_BOOL].either = run_either;
    logic_slots[TN_BOOL].differ = run_differ;
    compare_slots[TN_BOOL].not_equal = run_differ;
    compare_slots[TN_BOOL].equal = run_agree;
}
