/* The tensor. Apart from its owner and its elements, it never changes once made, so any thread may
 * read it. A tensor with storage of its own is one block: this header, then the elements. */
#ifndef RUNTIME_CORE_TENSOR_H
#define RUNTIME_CORE_TENSOR_H

#include "runtime/base/dims.h"
#include "runtime/base/dtype.h"
#include "runtime/base/error.h"
#include "runtime/base/memory.h"
#include "runtime/base/usage.h"

typedef struct {
    float min, max;
} quantized_range;

/* What the views of one buffer share. */
typedef struct {
    _Atomic uint64_t version; /* the number of writes */
    atomic_bool observed;     /* whether an observer wants to hear of them */
    bool is_reshaped_copy;    /* made by a user's tn_reshape, and so perhaps taken for a view */
    bool borrowed, read_only;
    atomic_uint optimizers; /* that hold it as a parameter */

    /* For fused scopes. */
    bool waits;               /* the elements are pending or lost, or a write to them waits */
    bool is_lost;             /* memory ran out before they were computed */
    atomic_bool is_addressed; /* the host has had their address, and may read them at any time */
    atomic_bool is_exported;  /* it may write them too */
    unsigned waiting_writes;
    struct pending_call *call; /* that is to compute them, or NULL */
    tn_tensor *elements;       /* a reference to what holds them, if they came after the header */

    size_t bytes;                /* counted as live; 0 unless they follow the header */
    void (*release)(void *user); /* defined only if borrowed */
    void *user;
} storage;

struct tn_tensor {
    /* The element at index 0; NULL unless dense and computed. */
    _Alignas(MEMORY_ALIGNMENT) void *data;
    int64_t count;
    tn_dtype dtype;
    bool contiguous; /* dense and row-major without gaps */
    bool is_number;  /* from tn_num or tn_int */
    bool is_stopped; /* from tn_stop_gradient, or a view of such a tensor */
    bool is_ended;   /* as a handle; a view or a tape may still hold the tensor */
    uint64_t id;
    atomic_size_t references; /* the handle's owner, views, tapes and optimizers */
    tn_tensor *base;          /* whose `storage` holds the elements: itself, unless it is a view */
    tn_tensor *next, **link;  /* among the handles of its scope */

    /* From here to storage.bytes, a new tensor is all zeros, which takes few stores. */
    scope_frame *scope; /* the handle's owner, or NULL for the caller */
    int64_t offset;     /* of the element at index 0, from that of the base */
    tn_layout layout;
    uint32_t released; /* while pending: references that the current evaluation will drop */
    quantized_range range;
    storage storage;

    union {
        struct {
            tn_tensor *indices, *values; /* unless dense */
        };
        struct {
            tn_tensor *next_view, **view_link; /* among those of a pending base */
        };
    };
    tn_packing packing; /* if packed; `values` then has the panels */
    tn_shape shape;
    int64_t strides[TN_MAX_RANK];
};

/* Whether an argument is not NULL. One that has been freed is reported, under AddressSanitizer. */
static inline bool is_present(const tn_tensor *x) {
    if (UNLIKELY(sanitizer_check) && x) sanitizer_check(x);
    return x;
}

bool force_elements(const tn_tensor *x);

/* The same, for whatever goes on to touch the elements: it makes them current, and is false after
 * an error. This is the gate of fused scopes, so that an op that knows nothing of them is right. */
static inline bool is_given(const tn_tensor *x) {
    return is_present(x) && (LIKELY(!x->base->storage.waits) || force_elements(x));
}

/* The makers return one reference that no scope owns, or NULL after an error. */

/* Row-major storage with undefined elements. Checks `shape`, which may be anything. */
tn_tensor *tensor_new(thread_state *thread, tn_dtype dtype, const tn_shape *shape,
                      const char *function);

/* A view of `x` from `offset` elements on; NULL strides are row-major. Checks `shape`. */
tn_tensor *tensor_view(thread_state *thread, tn_tensor *x, const tn_shape *shape,
                       const int64_t *strides, int64_t offset, const char *function);

/* Sets the strides of a new tensor, and whether they are contiguous. */
void tensor_set_strides(tn_tensor *x, const int64_t *strides);

void tensor_destroy(thread_state *thread, tn_tensor *x);

/* A dense, contiguous tensor of a checked shape, with room for `bytes` after it. */
static inline __attribute__((always_inline)) tn_tensor *
tensor_allocate(thread_state *thread, tn_dtype dtype, const tn_shape *shape, size_t bytes,
                const char *function) {
    if (UNLIKELY(bytes > UNREPORTED_LIMIT) && !usage_allows(thread, bytes, function)) return NULL;
    tn_tensor *x = memory_allocate_uncounted(thread, sizeof *x + bytes, function);
    if (UNLIKELY(!x || !usage_add(thread, bytes, function))) {
        memory_free(thread, x);
        return NULL;
    }
    x->data = x + 1;
    x->dtype = dtype;
    x->contiguous = true;
    x->is_number = x->is_stopped = x->is_ended = false;
    x->id = fresh_id(thread);
    atomic_init(&x->references, 1);
    x->base = x;
    __builtin_memset((char *)x + offsetof(tn_tensor, scope), 0,
                     offsetof(tn_tensor, storage.bytes) - offsetof(tn_tensor, scope));
    x->storage.bytes = bytes;
    x->shape.rank = shape->rank;
    int64_t count = 1;
    for (int64_t i = shape->rank - 1; i >= 0; i--) {
        x->shape.dims[i] = shape->dims[i];
        x->strides[i] = count;
        count *= shape->dims[i];
    }
    x->count = count;
    return x;
}

/* tensor_new, for the path of every call. The usual shape passes its checks in one short loop. */
static ALWAYS_INLINE tn_tensor *tensor_new_inline(thread_state *thread, tn_dtype dtype,
                                                  const tn_shape *shape, const char *function) {
    enum { SMALL_BITS = 14, SMALL_RANK = 4 }; /* whose product is far from the limit */
    uint64_t count = 1, sizes = (uint64_t)shape->rank > SMALL_RANK ? UINT64_MAX : 0;
    for (int64_t i = 0; sizes != UINT64_MAX && i < shape->rank; i++) {
        count *= (uint64_t)shape->dims[i];
        sizes |= (uint64_t)shape->dims[i];
    }
    if (UNLIKELY(sizes >> SMALL_BITS)) {
        const int64_t checked = count_elements(function, shape, dtype_size(dtype));
        if (checked < 0) return NULL;
        count = (uint64_t)checked;
    }
    return tensor_allocate(thread, dtype, shape, count * dtype_size(dtype), function);
}

/* Adds to a count that threads may share, and returns what it was. A locked instruction costs a
 * small op a fifth of its time, and a process with one thread needs none. */
static inline size_t add_to_references(tn_tensor *x, int change, memory_order order) {
    if (!is_only_thread()) return atomic_fetch_add_explicit(&x->references, (size_t)change, order);
    const size_t before = atomic_load_explicit(&x->references, memory_order_relaxed);
    atomic_store_explicit(&x->references, before + (size_t)change, memory_order_relaxed);
    return before;
}

static inline tn_tensor *tensor_retain(tn_tensor *x) {
    add_to_references(x, 1, memory_order_relaxed);
    return x;
}

static inline bool has_one_reference(tn_tensor *x) {
    return atomic_load_explicit(&x->references, memory_order_acquire) == 1;
}

/* Gives up a reference; NULL is allowed. The last holder has no one to race with. */
static inline void tensor_drop(thread_state *thread, tn_tensor *x) {
    if (x && (has_one_reference(x) || add_to_references(x, -1, memory_order_acq_rel) == 1))
        tensor_destroy(thread, x);
}

static inline size_t tensor_bytes(const tn_tensor *x) {
    return (size_t)x->count * dtype_size(x->dtype);
}

static inline void *element_at(const tn_tensor *x, int64_t offset) {
    return (char *)x->data + offset * (int64_t)dtype_size(x->dtype);
}

/* Fails for NULL and for a layout other than dense. */
tn_status check_layout(const char *function, const tn_tensor *x);

/* The same, and then the gate of is_given. */
tn_status check_dense(const char *function, const tn_tensor *x);

#endif
