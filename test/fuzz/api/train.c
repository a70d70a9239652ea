/* Steps for an optimizer, which outlives scopes and its parameters' handles, and for files. */
#include <math.h>

#include "api.h"

enum { MAX_STATE = 32 };

static tn_optimizer *optimizer;

void end_training(void) {
    tn_optimizer_free(optimizer);
    optimizer = NULL;
}

static void begin_training(tn_tensor *x) {
    static const struct {
        const char *name;
        tn_optimizer *(*make)(tn_tensor *const *parameters, size_t count, double learning_rate);
    } kinds[] = {ROW(sgd), ROW(adam), ROW(adamw), ROW(rmsprop)};
    end_training();
    const unsigned kind = below(COUNT_OF(kinds));
    const tensor_list list = operands_like(x);
    optimizer = kinds[kind].make(list.at, list.count, fraction());
    check_outcome(kinds[kind].name, !optimizer);
}

static tensor_list parameters(void) {
    tensor_list list = {.count = optimizer ? tn_optimizer_parameter_count(optimizer) : 0};
    for (size_t i = 0; i < list.count; i++)
        list.at[i] = for_this_step(tn_optimizer_parameter(optimizer, i));
    return list;
}

static tn_tensor *gradient_for(tn_tensor *parameter) {
    if (below(4)) return like(parameter);
    const tn_shape whole = last_axes(parameter, TN_MAX_RANK);
    tn_shape rows = whole;
    rows.dims[0] = dimension();
    return for_this_step(tn_indexed_slices(indices(TN_SHAPE(rows.dims[0]), whole.dims[0]),
                                           beside(parameter, rows), whole));
}

static void update(void) {
    tensor_list list = parameters();
    for (size_t i = 0; i < list.count; i++) list.at[i] = gradient_for(list.at[i]);
    DO(optimizer_step, optimizer, list.at, rarely() ? below(MAX_LIST) : list.count);
}

/* The optimizer's own state, with one tensor replaced. */
static void restore(void) {
    tn_tensor *state[MAX_STATE];
    const size_t count = optimizer ? tn_optimizer_state_count(optimizer) : 0;
    REQUIRE(count <= MAX_STATE);
    const size_t replaced = below(MAX_STATE);
    for (size_t i = 0; i < count; i++) {
        state[i] = for_this_step(tn_optimizer_state(optimizer, i));
        if (i == replaced) state[i] = like(state[i]);
    }
    const bool fits = DO(optimizer_check_state, optimizer, state, count);
    REQUIRE(DO(optimizer_restore, optimizer, state, count) || !fits);
}

static tn_tensor *sum_of_cosines(tn_tensor *const *inputs, size_t count, void *user) {
    (void)user;
    return tn_sum(tn_cos(inputs[count - 1]), TN_ALL_AXES, 0);
}

/* A failure inside the callback has the name of the op that failed there. */
static void minimize(tn_tensor *x) {
    const tensor_list list = operands_like(x);
    const tn_lbfgs_options options = {.max_evaluations = 1 + below(6),
                                      .history = (int64_t)below(3)};
    const tn_status status = tn_lbfgs(list.at, list.count, sum_of_cosines, NULL, options, NULL);
    REQUIRE(status == tn_error_code());
    tn_error_clear();
}

void step_optimizer(tn_tensor *x) {
    if (!optimizer || rarely()) begin_training(x);
    const tn_optimizer_setting setting = (tn_optimizer_setting)((int)below(TN_ALPHA + 3) - 1);
    switch (below(8)) {
    case 0: DO(optimizer_set, optimizer, setting, below(4) ? fraction() : 1); break;
    case 1: DO(optimizer_set_factor, optimizer, (size_t)integer(), setting, fraction()); break;
    case 2: check_outcome("optimizer_get", isnan(tn_optimizer_get(optimizer, setting))); break;
    case 3: MAKE(optimizer_state, optimizer, below(MAX_STATE)); break;
    case 4: restore(); break;
    case 5: minimize(x); break;
    default: update();
    }
}

void step_schedule(tn_tensor *x) {
    (void)x;
    check_outcome("warmup_rate", isnan(tn_warmup_rate(integer(), integer(), number())));
    check_outcome("cosine_rate",
                  isnan(tn_cosine_rate(integer(), integer(), integer(), number(), number())));
}

static const char *const names[MAX_LIST] = {"a", "b/c", "", "\u00e9"};

static void save_and_restore_run(void) {
    const tensor_list list = parameters();
    tn_rng rng = tn_rng_from_seed(1);
    tn_checkpoint run = {.names = names,
                         .tensors = list.at,
                         .count = list.count,
                         .optimizers = &optimizer,
                         .optimizer_count = below(2),
                         .rngs = &rng,
                         .rng_count = below(2),
                         .step = integer()};
    if (!DO(checkpoint_save, "run.safetensors", &run)) return;
    const tn_status status = tn_checkpoint_restore("run.safetensors", &run);
    REQUIRE(status == TN_OK || status == TN_ERROR_MEMORY);
    done("checkpoint_restore", status);

    /* Into fewer tensors, of other dtypes. */
    tensor_list others = {.count = below((unsigned)list.count + 1)};
    for (size_t i = 0; i < others.count; i++)
        others.at[i] = shaped(dtype(), last_axes(list.at[i], TN_MAX_RANK));
    run = (tn_checkpoint){.names = names, .tensors = others.at, .count = others.count};
    const tn_restore_options options = {.skip_extra = below(2), .convert_floats = below(2)};
    DO(checkpoint_restore_with, "run.safetensors", &run, options);
}

/* Whatever is saved can be loaded. A save waits for the disk, so few of these steps go ahead. */
void step_files(tn_tensor *x) {
    static const char *const paths[] = {"saved.npy", "saved.npz", "saved.safetensors", NULL};
    if (!rarely()) return;
    const char *path = PICK(paths);
    if (!path) {
        save_and_restore_run();
        return;
    }
    const tensor_list list = operands_like(x);
    if (!DO(save, path, names, list.at, list.count)) return;
    tn_bundle *bundle = tn_bundle_load(path);
    REQUIRE(bundle && tn_bundle_count(bundle) == list.count);
    if (list.count) {
        const bool maps = below(2);
        tn_tensor *loaded =
            (maps ? tn_bundle_map : tn_bundle_get)(bundle, tn_bundle_name(bundle, list.count - 1));
        REQUIRE(loaded || tn_error_code() == TN_ERROR_MEMORY);
        made(maps ? "bundle_map" : "bundle_get", loaded);
    }
    tn_bundle_free(bundle);
}
