/* DLPack import and export. */
#include <inttypes.h>

#include "runtime/core/overlap.h"
#include "runtime/core/scope.h"
#include "runtime/engines/move.h"
#include "runtime/ops/make.h"

/* The binary interface of DLPack 1.x. A minor version only adds codes. */

enum { MAJOR_VERSION = 1 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };
enum { DEVICE_CPU = 1, DEVICE_CUDA_PINNED = 3, DEVICE_ROCM_PINNED = 11 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_COMPLEX, CODE_BOOL };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} element_type;

typedef struct DLManagedTensorVersioned managed_tensor;
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(managed_tensor *self);
    uint64_t flags; /* from here on, another major version may differ */
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    element_type type;
    int64_t *dims, *strides;
    uint64_t byte_offset;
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

static const char import_name[] = "from_dlpack";

static tn_status find_dtype(element_type type, tn_dtype *dtype) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *dtype = (tn_dtype)i;
        const element_type own = type_of(*dtype);
        if (dtype_in(*dtype, DTYPES_PLAIN) && own.code == type.code && own.bits == type.bits &&
            own.lanes == type.lanes)
            return TN_OK;
    }
    return fail(import_name, TN_ERROR_DTYPE,
                "Tenon has no dtype for DLPack's type (code %d, bits %d, lanes %d)", type.code,
                type.bits, type.lanes);
}

static tn_status check_origin(const managed_tensor *managed) {
    if (!managed) return fail_null(import_name);
    if (managed->major != MAJOR_VERSION)
        return fail(import_name, TN_ERROR_ARGUMENT,
                    "the version is %" PRIu32 ".%" PRIu32
                    ", and Tenon reads only a DLManagedTensorVersioned of version 1.x",
                    managed->major, managed->minor);
    const int32_t device = managed->device_type;
    if (device == DEVICE_CPU || device == DEVICE_CUDA_PINNED || device == DEVICE_ROCM_PINNED)
        return TN_OK;
    return fail(import_name, TN_ERROR_ARGUMENT,
                "the memory is on a device of type %" PRId32 "; move it to the CPU first", device);
}

static tn_status read_shape(const managed_tensor *managed, tn_shape *shape) {
    if (managed->rank < 0 || managed->rank > TN_MAX_RANK)
        return fail(import_name, TN_ERROR_SHAPE, "the rank is %" PRId32 ", not from 0 to %d",
                    managed->rank, TN_MAX_RANK);
    if (managed->rank && !managed->dims)
        return fail(import_name, TN_ERROR_ARGUMENT, "the shape of rank %" PRId32 " is NULL",
                    managed->rank);
    shape->rank = managed->rank;
    for (int64_t i = 0; i < shape->rank; i++) shape->dims[i] = managed->dims[i];
    return TN_OK;
}

static void call_deleter(void *imported) {
    managed_tensor *managed = imported;
    if (managed->deleter) managed->deleter(managed);
}

tn_tensor *tn_from_dlpack(managed_tensor *managed) {
    tn_dtype dtype;
    tn_shape shape;
    if (check_origin(managed) || find_dtype(managed->type, &dtype) || read_shape(managed, &shape))
        return NULL;
    if (managed->byte_offset > (UINTPTR_MAX - (uintptr_t)managed->data) / 2)
        return REFUSE(import_name, TN_ERROR_ARGUMENT,
                      "the byte offset %" PRIu64 " leads outside memory", managed->byte_offset);
    const loan memory = {.data =
                             managed->data ? (char *)managed->data + managed->byte_offset : NULL,
                         .strides = managed->strides,
                         .read_only = managed->flags & FLAG_READ_ONLY,
                         .release = call_deleter,
                         .user = managed};
    thread_state *thread = current_thread();
    return adopt(thread, borrow(thread, dtype, &shape, &memory, import_name));
}

/* Exporting. */

static const char export_name[] = "to_dlpack";

/* The context is a reference to the tensor that holds the storage. */
typedef struct {
    managed_tensor managed;
    int64_t dims[TN_MAX_RANK], strides[TN_MAX_RANK];
} exported;

static void delete_export(managed_tensor *self) {
    if (!self) return;
    thread_state *thread = current_thread();
    tensor_drop(thread, self->context);
    memory_free(thread, self);
}

static bool has_negative_stride(const tn_tensor *x) {
    for (int64_t i = 0; i < x->shape.rank; i++)
        if (x->strides[i] < 0) return true;
    return false;
}

static managed_tensor *lend(thread_state *thread, const tn_tensor *x, uint64_t flags) {
    exported *e = memory_allocate(thread, sizeof *e, export_name);
    if (!e) return NULL;
    for (int64_t i = 0; i < x->shape.rank; i++) {
        e->dims[i] = x->shape.dims[i];
        e->strides[i] = x->strides[i];
    }
    e->managed = (managed_tensor){.major = MAJOR_VERSION,
                                  .context = tensor_retain(x->base),
                                  .deleter = delete_export,
                                  .flags = flags | (is_writable(x) ? 0 : FLAG_READ_ONLY),
                                  .data = x->count ? x->data : NULL,
                                  .device_type = DEVICE_CPU,
                                  .rank = (int32_t)x->shape.rank,
                                  .type = type_of(x->dtype),
                                  .dims = e->dims,
                                  .strides = e->strides};
    return &e->managed;
}

managed_tensor *tn_to_dlpack(tn_tensor *x, unsigned flags) {
    STANDARD_FLOAT_MODE;
    if (check_dense(export_name, x) || check_flags(export_name, flags, TN_READ_ONLY) ||
        check_dtype(export_name, "the tensor", x->dtype, DTYPES_PLAIN))
        return NULL;
    thread_state *thread = current_thread();
    const uint64_t asked = flags & TN_READ_ONLY ? FLAG_READ_ONLY : 0;
    if (!has_negative_stride(x)) return lend(thread, x, asked);
    tn_tensor *copy = copy_as(thread, x, x->dtype, export_name);
    managed_tensor *managed = copy ? lend(thread, copy, asked | FLAG_COPIED) : NULL;
    tensor_drop(thread, copy);
    return managed;
}
