/* What lasts between steps, and the steps that manage it. */
#include "api.h"

#include "kernels/tuning.h"

/* A broadcast view may have any number of elements, and an op on it would take as long. */
enum { SLOTS = 8, MAX_DEPTH = 40, TAPES = 3, MAX_HELD_ELEMENTS = 20000 };

static struct {
    tn_tensor *tensor;
    int owner; /* the depth of its scope, or 0 for the caller */
} slots[SLOTS];
static unsigned newest;

static tn_scope scopes[MAX_DEPTH];
static int depth;
static int fused_depth; /* of the outermost fused scope, or 0 */

/* An ended tape stays listed, since to use one is an error like any other. */
static struct {
    tn_tape *tape;
    size_t sources;
} tapes[TAPES];

static unsigned recent_slot(void) {
    return (newest + SLOTS - (below(2) ? below(SLOTS) : 0)) % SLOTS;
}

tn_tensor *held(void) { return slots[recent_slot()].tensor; }

void hold(tn_tensor *x) {
    const bool dense = tn_layout_of(x) == TN_DENSE;
    if (dense && tn_elements_of(x) > MAX_HELD_ELEMENTS) {
        tn_release(x);
        return;
    }
    if (dense) {
        tn_set_memory_limit(0);
        if (!fused_depth) check_elements(x); /* to read it would end every chain at one op */
        tn_set_memory_limit(MEMORY_LIMIT);
    }
    newest = (newest + 1) % SLOTS;
    tn_release(slots[newest].tensor);
    slots[newest].tensor = x;
    slots[newest].owner = depth;
}

void made(const char *function, tn_tensor *result) {
    check_outcome(function, !result);
    if (result) hold(result);
}

bool done(const char *function, tn_status status) {
    REQUIRE(status == tn_error_code() || (status == TN_OK && is_late_failure()));
    check_outcome(function, status != TN_OK);
    return status == TN_OK;
}

void filled(bool succeeded, tn_tensor **outputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(succeeded == (outputs[i] != NULL));
        if (succeeded) hold(outputs[i]);
    }
}

/* Calls of any size wait from here to the end of the input, and lost tensors may last as long. */
static tn_scope begin_fused(void) {
    least_fused_elements = 1;
    memory_may_fail_late = true;
    if (!fused_depth) fused_depth = depth + 1;
    return tn_scope_begin_fused();
}

static void begin_scopes(int count) {
    const bool fused = below(2);
    for (; count && depth < MAX_DEPTH; count--) {
        scopes[depth] = fused ? begin_fused() : tn_scope_begin();
        REQUIRE(scopes[depth++] > 0);
    }
}

static void end_scopes_to(int outer) {
    if (outer >= depth) return;
    tn_scope_end(scopes[outer]);
    check_outcome("scope_end", false);
    tn_scope_end(scopes[depth - 1]);
    check_outcome("scope_end", true);
    depth = outer;
    if (fused_depth > depth) fused_depth = 0;
    for (size_t i = 0; i < SLOTS; i++)
        if (slots[i].owner > depth) slots[i].tensor = NULL;
}

void step_owners(tn_tensor *x) {
    (void)x;
    const unsigned i = recent_slot();
    switch (below(5)) {
    case 0: begin_scopes(rarely() ? MAX_DEPTH : 1); break;
    case 1: end_scopes_to(depth ? depth - 1 - (int)below((unsigned)depth) : 0); break;
    case 2:
        if (tn_keep(slots[i].tensor) && slots[i].owner) slots[i].owner--;
        break;
    case 3:
        tn_persist(slots[i].tensor);
        slots[i].owner = 0;
        break;
    default: tn_release(slots[i].tensor); slots[i].tensor = NULL;
    }
}

static void end_tape(unsigned i) {
    tn_tape_end(tapes[i].tape);
    check_outcome("tape_end", tn_error_code() == TN_ERROR_STATE);
}

void step_tapes(tn_tensor *x) {
    const unsigned i = below(TAPES), choice = tapes[i].tape ? below(8) : 0;
    tensor_list list = {{x}, tapes[i].sources};
    if (choice == 0) {
        end_tape(i);
        list.count = tapes[i].sources = rarely() ? 0 : 1 + below(MAX_LIST);
        for (size_t j = 1; j < list.count; j++) list.at[j] = operand();
        tapes[i].tape = tn_tape_begin(list.at, list.count);
        check_outcome("tape_begin", !tapes[i].tape);
    } else if (choice == 1) {
        end_tape(i);
    } else {
        if (rarely()) list.count = below(MAX_LIST);
        const bool succeeded = choice == 2 ? DO(vjp, tapes[i].tape, x, like(x), list.at, list.count)
                                           : DO(gradients, tapes[i].tape, x, list.at, list.count);
        filled(succeeded, list.at, list.count);
    }
}

static void write_profile(const tn_profile *profile) {
    FILE *text = fopen("/dev/null", "w");
    REQUIRE(text && DO(profile_fprint, text, profile) && DO(profile_write_trace, text, profile));
    REQUIRE(fclose(text) == 0);
}

static void stop_profile(void) {
    tn_profile *profile = tn_profile_stop();
    check_outcome("profile_stop", !profile);
    if (profile) write_profile(profile);
    tn_profile_free(profile);
}

/* A tight memory limit holds until the next result. */
void step_settings(tn_tensor *x) {
    (void)x;
    switch (below(3)) {
    case 0: DO(set_memory_limit, tn_live_bytes() + 1 + 16 * below(256)); break;
    case 1: DO(profile_start, (size_t)integer()); break;
    default: stop_profile();
    }
}

void end_state(void) {
    stop_profile();
    end_scopes_to(0);
    for (unsigned i = 0; i < TAPES; i++) {
        end_tape(i);
        tapes[i].tape = NULL;
    }
    for (size_t i = 0; i < SLOTS; i++) {
        tn_release(slots[i].tensor);
        slots[i].tensor = NULL;
    }
    if (memory_may_fail_late) tuning_reset();
    memory_may_fail_late = false;
}
