/* DLPack import and export. */
#include <inttypes.h>

#include "runtime/core/deferral.h"
#include "runtime/core/overlap.h"
#include "runtime/core/scope.h"
#include "runtime/engines/move.h"
#include "runtime/ops/make.h"

/* The binary interface of DLPack. A minor version only adds codes. */

enum { MAJOR_VERSION = 1 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };
enum { DEVICE_CPU = 1, DEVICE_CUDA_PINNED = 3, DEVICE_ROCM_PINNED = 11 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_COMPLEX, CODE_BOOL };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} element_type;

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    element_type type;
    int64_t *dims, *strides;
    uint64_t byte_offset;
} description;

typedef struct DLManagedTensorVersioned versioned;
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(versioned *self);
    uint64_t flags; /* from here on, another major version may differ */
    description tensor;
};

typedef struct DLManagedTensor unversioned;
struct DLManagedTensor {
    description tensor;
    void *context;
    void (*deleter)(unversioned *self);
};

static element_type type_of(tn_dtype dtype) {
    const uint8_t code = dtype == TN_BOOL                  ? CODE_BOOL
                         : dtype == TN_BF16                ? CODE_BFLOAT
                         : dtype_in(dtype, DTYPES_COMPLEX) ? CODE_COMPLEX
                         : dtype_in(dtype, DTYPES_FLOAT)   ? CODE_FLOAT
                         : dtype_in(dtype, DTYPES_SIGNED)  ? CODE_INT
                                                           : CODE_UINT;
    return (element_type){code, (uint8_t)(8 * dtype_size(dtype)), 1};
}

/* Importing. */

static tn_status find_dtype(const char *name, element_type type, tn_dtype *dtype) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *dtype = (tn_dtype)i;
        const element_type own = type_of(*dtype);
        if (dtype_in(*dtype, DTYPES_PLAIN) && own.code == type.code && own.bits == type.bits &&
            own.lanes == type.lanes)
            return TN_OK;
    }
    return fail(name, TN_ERROR_DTYPE,
                "Tenon has no dtype for DLPack's type (code %d, bits %d, lanes %d)", type.code,
                type.bits, type.lanes);
}

static tn_status check_device(const char *name, int32_t device) {
    if (device == DEVICE_CPU || device == DEVICE_CUDA_PINNED || device == DEVICE_ROCM_PINNED)
        return TN_OK;
    return fail(name, TN_ERROR_ARGUMENT,
                "the memory is on a device of type %" PRId32 "; move it to the CPU first", device);
}

static tn_status read_shape(const char *name, const description *theirs, tn_shape *shape) {
    if (theirs->rank < 0 || theirs->rank > TN_MAX_RANK)
        return fail(name, TN_ERROR_SHAPE, "the rank is %" PRId32 ", not from 0 to %d", theirs->rank,
                    TN_MAX_RANK);
    if (theirs->rank && !theirs->dims)
        return fail(name, TN_ERROR_ARGUMENT, "the shape of rank %" PRId32 " is NULL", theirs->rank);
    shape->rank = theirs->rank;
    for (int64_t i = 0; i < shape->rank; i++) shape->dims[i] = theirs->dims[i];
    return TN_OK;
}

/* `memory` says how it is lent, and this fills in where it is. */
static tn_tensor *import(const char *name, const description *theirs, loan memory) {
    tn_dtype dtype;
    tn_shape shape;
    if (check_device(name, theirs->device_type) || find_dtype(name, theirs->type, &dtype) ||
        read_shape(name, theirs, &shape))
        return NULL;
    if (theirs->byte_offset > (UINTPTR_MAX - (uintptr_t)theirs->data) / 2)
        return REFUSE(name, TN_ERROR_ARGUMENT, "the byte offset %" PRIu64 " leads outside memory",
                      theirs->byte_offset);
    memory.data = theirs->data ? (char *)theirs->data + theirs->byte_offset : NULL;
    memory.strides = theirs->strides;
    thread_state *thread = current_thread();
    return adopt(thread, borrow(thread, dtype, &shape, &memory, name));
}

static void give_back_versioned(void *imported) {
    versioned *managed = imported;
    if (managed->deleter) managed->deleter(managed);
}

static void give_back_unversioned(void *imported) {
    unversioned *managed = imported;
    if (managed->deleter) managed->deleter(managed);
}

tn_tensor *tn_from_dlpack(versioned *managed) {
    const char *name = "from_dlpack";
    if (!managed) return (void)fail_null(name), NULL;
    if (managed->major != MAJOR_VERSION)
        return REFUSE(
            name, TN_ERROR_ARGUMENT,
            "the version is %" PRIu32 ".%" PRIu32
            ", not 1.x; a DLManagedTensor, which has none, takes tn_from_dlpack_unversioned",
            managed->major, managed->minor);
    return import(name, &managed->tensor,
                  (loan){.read_only = managed->flags & FLAG_READ_ONLY,
                         .release = give_back_versioned,
                         .user = managed});
}

tn_tensor *tn_from_dlpack_unversioned(unversioned *managed) {
    const char *name = "from_dlpack_unversioned";
    if (!managed) return (void)fail_null(name), NULL;
    return import(name, &managed->tensor,
                  (loan){.read_only = true, .release = give_back_unversioned, .user = managed});
}

/* Exporting. */

/* Either struct points to the start of this block. */
typedef struct {
    union {
        versioned with_version;
        unversioned without_version;
    };
    tn_tensor *holder; /* a reference to the tensor that has the storage */
    description tensor;
    int64_t dims[TN_MAX_RANK], strides[TN_MAX_RANK];
} exported;

static void end_export(exported *e) {
    if (!e) return;
    thread_state *thread = current_thread();
    tensor_drop(thread, e->holder);
    memory_free(thread, e);
}

static void delete_versioned(versioned *self) { end_export((exported *)self); }
static void delete_unversioned(unversioned *self) { end_export((exported *)self); }

/* Describes `x`, or a contiguous copy of it. The caller fills in the struct that it gives out. */
static exported *begin_export(const char *name, tn_tensor *x, bool as_copy) {
    thread_state *thread = current_thread();
    tn_tensor *lent = as_copy ? copy_as(thread, x, x->dtype, name) : tensor_retain(x);
    exported *e = lent ? memory_allocate(thread, sizeof *e, name) : NULL;
    if (e) {
        for (int64_t i = 0; i < lent->shape.rank; i++) {
            e->dims[i] = lent->shape.dims[i];
            e->strides[i] = lent->strides[i];
        }
        e->holder = tensor_retain(lent->base);
        expose_storage(thread, lent, true);
        e->tensor = (description){.data = lent->count ? lent->data : NULL,
                                  .device_type = DEVICE_CPU,
                                  .rank = (int32_t)lent->shape.rank,
                                  .type = type_of(lent->dtype),
                                  .dims = e->dims,
                                  .strides = e->strides};
    }
    tensor_drop(thread, lent);
    return e;
}

static tn_status check_exported(const char *name, tn_tensor *x) {
    const tn_status status = check_dense(name, x);
    return status ? status : check_dtype(name, "the tensor", x->dtype, DTYPES_PLAIN);
}

static bool has_negative_stride(const tn_tensor *x) {
    for (int64_t i = 0; i < x->shape.rank; i++)
        if (x->strides[i] < 0) return true;
    return false;
}

versioned *tn_to_dlpack(tn_tensor *x, unsigned flags) {
    STANDARD_FLOAT_MODE;
    const char *name = "to_dlpack";
    if (check_exported(name, x) || check_flags(name, flags, TN_READ_ONLY)) return NULL;
    const bool as_copy = has_negative_stride(x);
    const bool read_only = flags & TN_READ_ONLY || (!as_copy && !is_writable(x));
    exported *e = begin_export(name, x, as_copy);
    if (!e) return NULL;
    e->with_version =
        (versioned){.major = MAJOR_VERSION,
                    .context = e->holder,
                    .deleter = delete_versioned,
                    .flags = (read_only ? FLAG_READ_ONLY : 0) | (as_copy ? FLAG_COPIED : 0),
                    .tensor = e->tensor};
    return &e->with_version;
}

unversioned *tn_to_dlpack_unversioned(tn_tensor *x) {
    STANDARD_FLOAT_MODE;
    enum { TENSORFLOW_ALIGNMENT = 64 };
    const char *name = "to_dlpack_unversioned";
    if (check_exported(name, x)) return NULL;
    const bool as_copy =
        !is_writable(x) || !x->contiguous || (uintptr_t)x->data % TENSORFLOW_ALIGNMENT;
    exported *e = begin_export(name, x, as_copy);
    if (!e) return NULL;
    e->without_version = (unversioned){e->tensor, e->holder, delete_unversioned};
    return &e->without_version;
}
