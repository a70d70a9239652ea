/* An optimizer from the inside. */
#ifndef RUNTIME_OPTIMIZER_OPTIMIZER_H
#define RUNTIME_OPTIMIZER_OPTIMIZER_H

#include "runtime/core/dispatch.h"

enum { SETTING_COUNT = TN_ALPHA + 1, FACTOR_COUNT = TN_WEIGHT_DECAY + 1 };
enum { MEAN, MEAN_SQUARE, MOMENT_COUNT };
enum { MOMENT_NAME_BYTES = 40 };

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
    tn_tensor *moments[MOMENT_COUNT]; /* contiguous, in the computing dtype; NULL until needed */
    double factors[FACTOR_COUNT];
    slot_step step;
    char moment_names[MOMENT_COUNT][MOMENT_NAME_BYTES];
} slot;

struct tn_optimizer {
    const optimizer_kind *kind;
    double settings[SETTING_COUNT]; /* 0 where one does not apply */
    int64_t steps;
    size_t count;
    slot slots[];
};

static inline bool has_setting(const optimizer_kind *kind, int setting) {
    return setting >= 0 && setting < SETTING_COUNT && kind->settings >> setting & 1;
}

/* Where the momentum is a setting, the mean is a velocity, and a momentum of 0 needs none. */
static inline bool uses_moment(const optimizer_kind *kind, const double *settings, int moment) {
    return kind->moment_names[moment] &&
           (moment != MEAN || !has_setting(kind, TN_MOMENTUM) || settings[TN_MOMENTUM] != 0);
}

/* Such as "learning_rate". */
const char *setting_name(int setting);

/* These fail for NULL, for an index past the count, and for a value outside its range. */
tn_status check_optimizer(const char *function, const tn_optimizer *optimizer);
tn_status check_position(const char *function, size_t index, size_t count);
tn_status check_setting(const char *function, int setting, double value);
tn_status check_factor(const char *function, double factor);

/* Makes the moments that `settings` use and the optimizer lacks, with undefined elements. */
tn_status reserve_moments(const char *function, tn_optimizer *optimizer, const double *settings);

#endif
