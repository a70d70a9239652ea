/* DLPack, as another library sees it. */
#include "test/harness/harness.h"

COVERS(from_dlpack)
COVERS(from_dlpack_unversioned)

/* The specification's layout and numbers, stated apart from the library's. */
typedef struct {
    void *data;
    int32_t device[2], ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} Described;

typedef struct DLManagedTensor {
    Described dl;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
} Unversioned;

typedef struct DLManagedTensorVersioned {
    uint32_t version[2];
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    Described dl;
} Managed;
_Static_assert(sizeof(Managed) == 80 && offsetof(Managed, dl.shape) == 56, "as in dlpack.h");

enum { READ_ONLY = 1, IS_COPIED = 2 };

static const struct {
    tn_dtype dtype;
    uint8_t code, bits;
} types[] = {{TN_BOOL, 6, 8}, {TN_I8, 0, 8},   {TN_I16, 0, 16},  {TN_I32, 0, 32},
             {TN_I64, 0, 64}, {TN_U8, 1, 8},   {TN_U16, 1, 16},  {TN_U32, 1, 32},
             {TN_U64, 1, 64}, {TN_F16, 2, 16}, {TN_BF16, 4, 16}, {TN_F32, 2, 32},
             {TN_F64, 2, 64}, {TN_C64, 5, 64}, {TN_C128, 5, 128}};

/* Another library's f32 [2, 3], which holds 0 to 5. */
typedef struct {
    Managed managed;
    float values[6];
    int64_t shape[2];
    int deletions;
} Foreign;

static void count_deletion(Managed *self) { ((Foreign *)self->manager_ctx)->deletions++; }

static Managed *offer(Foreign *f) {
    *f = (Foreign){
        {{1, 0}, f, count_deletion, 0, {f->values, {1, 0}, 2, 2, 32, 1, f->shape, NULL, 0}},
        {0, 1, 2, 3, 4, 5},
        {2, 3},
        0};
    return &f->managed;
}

static uint64_t exported_flags(tn_tensor *x, unsigned flags) {
    Managed *m = tn_to_dlpack(x, flags);
    ck_assert_ptr_nonnull(m);
    const uint64_t found = m->flags;
    m->deleter(m);
    return found;
}

LOOP_TEST(every_dtype_goes_out_and_comes_back_in_place, COUNT_OF(types)) {
    tn_tensor *whole = TENSOR(types[_i].dtype, TN_SHAPE(2, 3), 0, 1, 1, 1, 0, 1);
    tn_tensor *x = tn_transpose(tn_slice(whole, 1, 1, 3, 1));
    Managed *m = tn_to_dlpack(x, 0);
    ck_assert(m->version[0] == 1 && m->flags == 0 && m->dl.device[0] == 1 && m->dl.device[1] == 0);
    ck_assert(m->dl.code == types[_i].code && m->dl.bits == types[_i].bits && m->dl.lanes == 1);
    ck_assert(m->dl.ndim == 2 && m->dl.shape[0] == 2 && m->dl.shape[1] == 2);
    ck_assert(m->dl.strides[0] == 1 && m->dl.strides[1] == 3);
    ck_assert_ptr_eq((char *)m->dl.data + m->dl.byte_offset, tn_data(x));
    tn_tensor *back = tn_from_dlpack(m);
    EXPECT_SAME(back, x);
    ck_assert_ptr_eq(tn_data(back), tn_data(x));
}

TEST(an_import_shares_memory_until_its_last_view_goes) {
    Foreign f;
    tn_tensor *x = tn_from_dlpack(offer(&f));
    EXPECT_TYPE(x, TN_F32, TN_SHAPE(2, 3));
    tn_tensor *row = tn_slice(x, 0, 1, 2, 1);
    tn_release(x);
    EXPECT_OK(tn_assign_add(row, tn_num(10)));
    ck_assert(f.values[2] == 2 && f.values[3] == 13 && f.deletions == 0);
    tn_release(row);
    ck_assert_int_eq(f.deletions, 1);
}

TEST(imports_follow_strides_and_the_byte_offset) {
    Foreign f;
    Managed *m = offer(&f);
    m->dl.strides = (int64_t[]){0, -2};
    m->dl.byte_offset = 5 * sizeof(float);
    m->deleter = NULL;
    tn_tensor *x = tn_from_dlpack(m);
    EXPECT_VALUES(x, 5, 3, 1, 5, 3, 1);
    tn_release(x);
}

TEST(later_minor_versions_and_pinned_memory_are_taken) {
    for (int i = 0; i < 2; i++) {
        Foreign f;
        Managed *m = offer(&f);
        m->version[1] = 99;
        m->dl.device[0] = i ? 3 : 11;
        tn_release(tn_from_dlpack(m));
        ck_assert_int_eq(f.deletions, 1);
    }
}

TEST(scalars_and_empty_tensors_go_both_ways) {
    Foreign f;
    Managed *m = offer(&f);
    m->dl.ndim = 0;
    m->dl.shape = NULL;
    tn_tensor *scalar = tn_from_dlpack(m);
    EXPECT_SAME(scalar, SCALAR(TN_F32, 0));
    tn_release(scalar);
    EXPECT_SAME(tn_from_dlpack(tn_to_dlpack(tn_int(7), 0)), SCALAR(TN_I64, 7));

    m = tn_to_dlpack(tn_flip(ONES(TN_I16, 3, 0), TN_AXES(0)), 0);
    ck_assert(!m->dl.data && m->dl.strides && m->flags == 0);
    EXPECT_TYPE(tn_from_dlpack(m), TN_I16, TN_SHAPE(3, 0));
}

TEST(nothing_writes_to_a_read_only_import) {
    Foreign f;
    offer(&f)->flags = READ_ONLY;
    tn_scope scope = tn_scope_begin();
    tn_tensor *x = tn_from_dlpack(&f.managed), *view = tn_transpose(x);
    REFUSES(tn_assign(x, tn_num(9)), TN_ERROR_ARGUMENT, "[2, 3] was imported read-only");
    REFUSES(tn_assign_add(view, view), TN_ERROR_ARGUMENT, "read-only");
    REFUSES(tn_assign_subtract(view, view), TN_ERROR_ARGUMENT, "read-only");
    REFUSES(tn_mutable_data(view), TN_ERROR_ARGUMENT, "read-only");
    REFUSES(tn_adam(&x, 1, 0.1), TN_ERROR_ARGUMENT, "read-only");
    EXPECT_OK(tn_assign(tn_copy(x), tn_num(9)));

    tn_tensor *source = ONES(TN_F32, 2, 3), *gradient;
    tn_tape *tape = tn_tape_begin(&source, 1);
    EXPECT_OK(tn_vjp(tape, tn_add(source, source), x, &gradient, 1));
    EXPECT_VALUES(gradient, 0, 2, 4, 6, 8, 10);
    EXPECT_VALUES(x, 0, 1, 2, 3, 4, 5);
    ck_assert_uint_eq(exported_flags(view, 0), READ_ONLY);
    tn_scope_end(scope);
    ck_assert_int_eq(f.deletions, 1);
}

TEST(exports_are_flagged_read_only_on_request_or_by_need) {
    tn_tensor *x = ONES(TN_F32, 3);
    ck_assert_uint_eq(exported_flags(x, TN_READ_ONLY), READ_ONLY);
    ck_assert_uint_eq(exported_flags(x, 0), 0);
    ck_assert_uint_eq(exported_flags(tn_broadcast_to(x, TN_SHAPE(2, 3)), 0), READ_ONLY);
    ck_assert_uint_eq(exported_flags(tn_num(1), 0), READ_ONLY);
}

TEST(negative_strides_are_exported_as_a_copy) {
    tn_tensor *x = tn_flip(VECTOR(TN_I32, 1, 2, 3), TN_AXES(0));
    ck_assert_uint_eq(exported_flags(x, TN_READ_ONLY), READ_ONLY | IS_COPIED);
    Managed *m = tn_to_dlpack(x, 0);
    ck_assert(m->flags == IS_COPIED && m->dl.strides[0] == 1);
    ck_assert_mem_eq(m->dl.data, ((int32_t[]){3, 2, 1}), 3 * sizeof(int32_t));
    m->deleter(m);
}

static void *run_deleter(void *managed) {
    ((Managed *)managed)->deleter(managed);
    return NULL;
}

TEST(an_export_outlives_its_scope_and_ends_on_any_thread) {
    const size_t before = tn_live_bytes();
    Foreign f;
    tn_scope scope = tn_scope_begin();
    Managed *own = tn_to_dlpack(tn_slice(VECTOR(TN_F64, 1, 2, 3), 0, 2, 3, 1), 0);
    Managed *passed_on = tn_to_dlpack(tn_from_dlpack(offer(&f)), 0);
    tn_scope_end(scope);
    ck_assert(tn_live_bytes() > before && *(double *)own->dl.data == 3 && f.deletions == 0);
    on_new_thread(run_deleter, own);
    on_new_thread(run_deleter, passed_on);
    ck_assert(tn_live_bytes() == before && f.deletions == 1);
}

static void expect_refused(Foreign *f, tn_status status, const char *fragment) {
    REFUSES(tn_from_dlpack(&f->managed), status, fragment);
    ck_assert_int_eq(f->deletions, 0);
}

TEST(a_refused_import_stays_the_callers) {
    Foreign f;
    offer(&f)->version[0] = 2;
    expect_refused(&f, TN_ERROR_ARGUMENT, "the version is 2.0");
    offer(&f)->version[0] = 0;
    expect_refused(&f, TN_ERROR_ARGUMENT, "the version is 0.0");
    offer(&f)->dl.device[0] = 2;
    expect_refused(&f, TN_ERROR_ARGUMENT, "a device of type 2");
    offer(&f)->dl.bits = 128;
    expect_refused(&f, TN_ERROR_DTYPE, "code 2, bits 128, lanes 1");
    offer(&f)->dl.code = 3;
    expect_refused(&f, TN_ERROR_DTYPE, "code 3");
    offer(&f)->dl.lanes = 4;
    expect_refused(&f, TN_ERROR_DTYPE, "lanes 4");
    offer(&f)->dl.ndim = 13;
    expect_refused(&f, TN_ERROR_SHAPE, "the rank is 13");
    offer(&f)->dl.ndim = -1;
    expect_refused(&f, TN_ERROR_SHAPE, "the rank is -1");
    offer(&f)->dl.shape = NULL;
    expect_refused(&f, TN_ERROR_ARGUMENT, "the shape of rank 2 is NULL");
    offer(&f)->dl.shape[1] = -3;
    expect_refused(&f, TN_ERROR_SHAPE, "-3");
    offer(&f)->dl.strides = (int64_t[]){INT64_MIN, 1};
    expect_refused(&f, TN_ERROR_SHAPE, "the strides span");
    offer(&f)->dl.data = NULL;
    expect_refused(&f, TN_ERROR_ARGUMENT, "the data of [2, 3] is NULL");
    offer(&f)->dl.byte_offset = 2;
    expect_refused(&f, TN_ERROR_ARGUMENT, "aligned to 4 bytes");
    offer(&f)->dl.byte_offset = UINT64_MAX - 3;
    expect_refused(&f, TN_ERROR_ARGUMENT, "outside memory");
    REFUSES(tn_from_dlpack(NULL), TN_ERROR_ARGUMENT, "NULL");
}

TEST(exports_refuse_what_dlpack_cannot_describe) {
    tn_tensor *x = ONES(TN_F32, 2);
    REFUSES(tn_to_dlpack(NULL, 0), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_to_dlpack(x, TN_KEEP_DIMS), TN_ERROR_ARGUMENT, "flag");
    REFUSES(tn_to_dlpack(tn_quantize(x, TN_QU8, 0, 1), 0), TN_ERROR_DTYPE, "tn_dequantize");
    REFUSES(tn_to_dlpack(tn_to_sparse(x), 0), TN_ERROR_DTYPE, "tn_to_dense");
}

static bool copy_out_and_back(void *unused) {
    (void)unused;
    Managed *m = tn_to_dlpack(tn_flip(ONES(TN_F32, 3), TN_AXES(0)), 0);
    tn_tensor *back = tn_from_dlpack(m);
    if (!back && m) m->deleter(m);
    if (!back) return false;
    stop_failing_allocations();
    EXPECT_VALUES(back, 1, 1, 1);
    return true;
}

TEST(allocation_failures_leak_nothing) {
    ck_assert_int_ge(fail_each_allocation(copy_out_and_back, NULL), 5);
}

static void count_unversioned_deletion(Unversioned *self) { ++*(int *)self->manager_ctx; }

TEST(an_import_without_a_version_is_read_only) {
    Foreign f;
    Unversioned m = {offer(&f)->dl, &f.deletions, count_unversioned_deletion};
    m.dl.device[0] = 2;
    REFUSES(tn_from_dlpack_unversioned(&m), TN_ERROR_ARGUMENT, "device of type 2");
    REFUSES(tn_from_dlpack_unversioned(NULL), TN_ERROR_ARGUMENT, "NULL");
    m.dl.device[0] = 1;
    tn_tensor *x = tn_from_dlpack_unversioned(&m);
    EXPECT_SAME(x, TENSOR(TN_F32, TN_SHAPE(2, 3), 0, 1, 2, 3, 4, 5));
    ck_assert(tn_data(x) == f.values && f.deletions == 0);
    REFUSES(tn_assign(x, tn_num(1)), TN_ERROR_ARGUMENT, "read-only");
    tn_release(x);
    ck_assert_int_eq(f.deletions, 1);
}

TEST(an_export_without_a_version_is_what_tensorflow_takes) {
    tn_tensor *x = TENSOR(TN_F32, TN_SHAPE(2, 3), 0, 1, 2, 3, 4, 5);
    tn_tensor *cases[] = {x, tn_transpose(x), tn_slice(x, 0, 1, 2, 1),
                          tn_from_dlpack(tn_to_dlpack(x, TN_READ_ONLY))};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Unversioned *m = tn_to_dlpack_unversioned(cases[i]);
        ck_assert((m->dl.data == tn_data(cases[i])) == (i == 0));
        ck_assert((uintptr_t)m->dl.data % 64 == 0 && m->dl.byte_offset == 0);
        ck_assert(m->dl.strides[0] == m->dl.shape[1] && m->dl.strides[1] == 1);
        EXPECT_SAME(tn_from_dlpack_unversioned(m), cases[i]);
    }
    REFUSES(tn_to_dlpack_unversioned(tn_to_sparse(x)), TN_ERROR_DTYPE, "tn_to_dense");
}
