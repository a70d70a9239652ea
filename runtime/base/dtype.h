/* How dtypes relate to each other. Every argument is a valid dtype. */
#ifndef RUNTIME_BASE_DTYPE_H
#define RUNTIME_BASE_DTYPE_H

#include "kernels/kernels.h"
#include "tenon.h"

typedef struct {
    const char *name;
    uint8_t size;
    tn_dtype computing; /* whose kernels serve it where it has none: f32 for a half, codes for a
                           quantized dtype */
    tn_dtype part;      /* of a complex number; otherwise itself */
} dtype_facts;

extern const dtype_facts dtypes[DTYPE_COUNT];

static inline size_t dtype_size(tn_dtype dtype) { return dtypes[dtype].size; }
static inline tn_dtype computing_dtype(tn_dtype dtype) { return dtypes[dtype].computing; }
static inline tn_dtype part_dtype(tn_dtype dtype) { return dtypes[dtype].part; }

/* The kernels that take a half to f32 and back; NULL for other dtypes. */
static inline map_kernel *widening_kernel(tn_dtype dtype) {
    return dtype_in(dtype, DTYPES_HALF) ? cast_slots[dtype].to[TN_F32] : NULL;
}
static inline map_kernel *narrowing_kernel(tn_dtype dtype) {
    return dtype_in(dtype, DTYPES_HALF) ? cast_slots[dtype].from_carrier : NULL;
}

/* Fails unless `dtype`, which may be any value, is in the set. `role` says what it is the dtype of.
 */
tn_status check_dtype(const char *function, const char *role, tn_dtype dtype, dtype_set accepted);

#endif
