#include "runtime/io/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_ARRAY_BYTES (UINT64_C(1) << 62)

array array_of(tn_dtype dtype) {
    return (array){.dtype = dtype, .nonzero_bytes = tn_dtype_size(dtype)};
}

void array_add_dim(array *described, int64_t dim) {
    if (described->shape.rank < TN_MAX_RANK) described->shape.dims[described->shape.rank] = dim;
    described->shape.rank++;
    uint64_t *bytes = &described->nonzero_bytes;
    if (dim == 0)
        described->has_zero_dim = true;
    else if (__builtin_mul_overflow(*bytes, dim, bytes) || *bytes > MAX_ARRAY_BYTES)
        described->oversized = true;
}

tn_status array_bytes(const place *at, const array *described, uint64_t *bytes) {
    *bytes = described->has_zero_dim ? 0 : described->nonzero_bytes;
    if (!described->oversized) return TN_OK;
    return report(at, TN_ERROR_FORMAT, "the shape is past the limit of 2^62 bytes");
}

/* A complex number is aligned, and changes its byte order, part by part. */
static size_t part_size(tn_dtype dtype) {
    return tn_dtype_size(dtype) / (dtype == TN_C64 || dtype == TN_C128 ? 2 : 1);
}

static void swap_byte_order(void *data, size_t bytes, size_t part) {
    uint16_t *u16 = data;
    uint32_t *u32 = data;
    uint64_t *u64 = data;
    if (part == 2)
        for (size_t i = 0; i < bytes / 2; i++) u16[i] = __builtin_bswap16(u16[i]);
    if (part == 4)
        for (size_t i = 0; i < bytes / 4; i++) u32[i] = __builtin_bswap32(u32[i]);
    if (part == 8)
        for (size_t i = 0; i < bytes / 8; i++) u64[i] = __builtin_bswap64(u64[i]);
}

static tn_status fill_tensor(source *from, const array *described, tn_tensor *x, size_t bytes) {
    uint8_t *data = tn_mutable_data(x);
    if (!data) return report_pending(from->at);
    const tn_status status = source_read(from, data, bytes, "the data");
    if (status) return status;
    if (described->big_endian) swap_byte_order(data, bytes, part_size(described->dtype));
    if (described->dtype == TN_BOOL)
        for (size_t i = 0; i < bytes; i++) data[i] = data[i] != 0;
    return TN_OK;
}

/* A row-major copy of `x` with its axes reversed. Releases `x`. */
static tn_tensor *reverse_axes(const place *at, tn_tensor *x) {
    tn_axes order = {(int32_t)tn_shape_of(x).rank, {0}};
    for (int32_t i = 0; i < order.count; i++) order.axes[i] = order.count - 1 - i;
    tn_tensor *view = tn_permute(x, order), *copy = tn_copy(view);
    if (!copy) report_pending(at);
    tn_release(view);
    tn_release(x);
    return copy;
}

static tn_status check_array(const source *from, const array *described, uint64_t *bytes) {
    if (array_bytes(from->at, described, bytes)) return TN_ERROR_FORMAT;
    if (described->dtype == TN_NO_DTYPE)
        return report(from->at, TN_ERROR_DTYPE, "Tenon lacks the type %s", described->type_name);
    if (described->shape.rank > TN_MAX_RANK)
        return report(from->at, TN_ERROR_SHAPE, "rank %" PRId64 " is past the limit of %d",
                      described->shape.rank, TN_MAX_RANK);
    return source_require(from, *bytes, "the data");
}

tn_tensor *read_array(source *from, const array *described) {
    uint64_t bytes;
    if (check_array(from, described, &bytes)) return NULL;
    tn_shape stored = described->shape;
    const bool reversed = described->column_major && stored.rank > 1;
    for (int64_t i = 0; reversed && i < stored.rank; i++)
        stored.dims[i] = described->shape.dims[stored.rank - 1 - i];

    tn_tensor *x = tn_empty(described->dtype, stored);
    if (x ? fill_tensor(from, described, x, bytes) : report_pending(from->at)) {
        tn_release(x);
        return NULL;
    }
    return reversed ? reverse_axes(from->at, x) : x;
}

typedef struct {
    char *start;
    size_t bytes;
} mapping;

static void unmap(void *user) {
    mapping *mapped = user;
    if (mapped->start != MAP_FAILED) munmap(mapped->start, mapped->bytes);
    free(mapped);
}

tn_tensor *map_array(source *from, const array *described) {
    uint64_t bytes;
    if (check_array(from, described, &bytes)) return NULL;
    /* Small arrays are quicker to copy, and a process may only have some 65,000 mappings. */
    if (bytes < SMALL_FILE_BYTES || described->dtype == TN_BOOL ||
        from->position % part_size(described->dtype))
        return read_array(from, described);

    mapping *mapped = malloc(sizeof *mapped);
    if (!mapped) return REFUSE(from->at, TN_ERROR_MEMORY, "out of memory");
    const size_t lead = from->position % (size_t)sysconf(_SC_PAGESIZE);
    mapped->bytes = lead + bytes;
    mapped->start = mmap(NULL, mapped->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                         from->file->descriptor, (off_t)(from->position - lead));
    tn_tensor *x = NULL;
    if (mapped->start == MAP_FAILED) {
        report_errno(from->at, "map");
    } else {
        x = tn_wrap(described->dtype, described->shape, NULL, mapped->start + lead, unmap, mapped);
        if (!x) report_pending(from->at);
    }
    if (!x) unmap(mapped);
    return x;
}
