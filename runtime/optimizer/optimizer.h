/* An optimizer from the inside. */
#ifndef RUNTIME_OPTIMIZER_OPTIMIZER_H
#define RUNTIME_OPTIMIZER_OPTIMIZER_H

#include "runtime/core/dispatch.h"

enum { SETTING_COUNT = TN_ALPHA + 1, FACTOR_COUNT = TN_WEIGHT_DECAY + 1 };
/* The buffers that a parameter may have: two moments, and for a half its master copy. */
enum { MEAN, MEAN_SQUARE, MOMENT_COUNT, MASTER = MOMENT_COUNT, BUFFER_COUNT };
enum { BUFFER_NAME_BYTES = 40 };

typedef struct {
    const char *name;
    update_formula formula;
    bool decouples_decay;
    const char *moment_names[MOMENT_COUNT]; /* NULL for one that it never has */
    unsigned settings;                      /* a bit for each that applies */
    double defaults[SETTING_COUNT];
} optimizer_kind;

/* One parameter's part in the step under way. */
typedef struct {
    const tn_tensor *values; /* of the gradient, contiguous */
    const int64_t *rows;     /* distinct; NULL for a dense gradient */
    tn_tensor *held;         /* a reference to whatever was made to get those two */
    tn_tensor *packed;       /* a copy of a strided parameter, laid out like `values` */
    int64_t first_task;
    atomic_bool is_not_finite;
    update_settings settings;
} slot_step;

typedef struct {
    tn_tensor *parameter;
    tn_tensor *buffers[BUFFER_COUNT]; /* contiguous, in the computing dtype; NULL until needed */
    double factors[FACTOR_COUNT];
    slot_step step;
    char buffer_names[BUFFER_COUNT][BUFFER_NAME_BYTES];
} slot;

/* A parameter or a buffer that is not empty. */
typedef struct {
    const tn_tensor *tensor;
    const slot *own;
} written_tensor;

struct tn_optimizer {
    const optimizer_kind *kind;
    double settings[SETTING_COUNT]; /* 0 where one does not apply */
    int64_t steps;
    int64_t task_count, task_elements; /* of the step under way */
    int workers;
    size_t count, half_count, written_count;
    slot **halves;           /* the slots that have masters; in the optimizer's own block */
    written_tensor *written; /* all that a step writes, by address; likewise */
    slot slots[];
};

static inline bool has_setting(const optimizer_kind *kind, int setting) {
    return setting >= 0 && setting < SETTING_COUNT && kind->settings >> setting & 1;
}

/* Where the momentum is a setting, the mean is a velocity, and a momentum of 0 needs none. */
static inline bool uses_buffer(const optimizer_kind *kind, const double *settings, const slot *own,
                               int buffer) {
    if (buffer == MASTER) return dtype_in(own->parameter->dtype, DTYPES_HALF);
    return kind->moment_names[buffer] &&
           (buffer != MEAN || !has_setting(kind, TN_MOMENTUM) || settings[TN_MOMENTUM] != 0);
}

/* Such as "learning_rate". */
const char *setting_name(int setting);

/* These fail for NULL, for an index past the count, and for a value outside its range. */
tn_status check_optimizer(const char *function, const tn_optimizer *optimizer);
tn_status check_position(const char *function, size_t index, size_t count);
tn_status check_setting(const char *function, int setting, double value);
tn_status check_factor(const char *function, double factor);

/* Makes the buffers that `settings` use and the optimizer lacks, with undefined elements. */
tn_status reserve_buffers(const char *function, tn_optimizer *optimizer, const double *settings);

/* Gives a buffer its first values: zeros for a moment, and the parameter's for a master. */
void reset_buffer(const slot *own, int buffer);

/* Starts the list of what a step writes. Fails if two parameters overlap. */
tn_status index_parameters(const char *function, tn_optimizer *optimizer);

/* A parameter or buffer whose address range meets that of `x`, or NULL. */
const written_tensor *find_overlap(const tn_optimizer *optimizer, const tn_tensor *x);

#endif
