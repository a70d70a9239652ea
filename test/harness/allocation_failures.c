/* Fails each allocation in turn, through an op and its backward pass. */
#include <stdatomic.h>

#include "internal.h"

static struct {
    atomic_int requests, refusals, blocks;
    atomic_int first_refused, last_refused;
} heap;

static void *allocate_or_refuse(size_t bytes, void *user) {
    (void)user;
    int request = heap.requests++;
    if (request >= heap.first_refused && request <= heap.last_refused) {
        heap.refusals++;
        return NULL;
    }
    heap.blocks++;
    return aligned_alloc(64, bytes);
}

static void release_counted(void *block, size_t bytes, void *user) {
    (void)bytes, (void)user;
    heap.blocks--;
    free(block);
}

void stop_failing_allocations(void) { heap.last_refused = -1; }

/* Returns whether the attempt met a refusal. */
static bool run_attempt(bool (*attempt)(void *), void *context, int first, int last) {
    HostBlock *mark = host_mark();
    tn_scope scope = tn_scope_begin();
    heap.requests = heap.refusals = 0;
    heap.first_refused = first;
    heap.last_refused = last;
    bool succeeded = attempt(context);
    stop_failing_allocations();

    if (!succeeded && heap.refusals == 0)
        FAIL("failed with memory to spare: %s", tn_error_message());
    if (tn_error_code() != (succeeded ? TN_OK : TN_ERROR_MEMORY))
        FAIL("refusing allocations %d to %d: %s with status %d \"%s\"", first, last,
             succeeded ? "success" : "failure", tn_error_code(), tn_error_message());
    tn_error_clear();
    tn_scope_end(scope);
    host_free_since(mark);
    return heap.refusals > 0;
}

int fail_each_allocation(bool (*attempt)(void *context), void *context) {
    tn_set_cache_capacity(0);
    stop_failing_allocations();
    tn_set_allocator(&(tn_allocator){.allocate = allocate_or_refuse, .release = release_counted});
    /* An undisturbed run makes what the library keeps for the life of the thread. */
    run_attempt(attempt, context, 0, -1);
    int lasting = heap.blocks, point = 0;
    for (bool refused = true; refused; point++) {
        for (int for_good = 0; for_good < 2; for_good++) {
            refused = run_attempt(attempt, context, point, for_good ? INT32_MAX : point);
            if (heap.blocks > lasting)
                FAIL("refusing allocation %d leaks %d blocks", point, heap.blocks - lasting);
        }
    }
    tn_set_allocator(NULL);
    return point - 1;
}

typedef struct {
    const Function *function;
    tn_tensor *inputs[MAX_INPUTS], *expected[MAX_INPUTS];
} Evaluation;

/* A fallback that needs less memory may round differently; anything beyond that is wrong. */
static void expect_equivalent(tn_tensor *y, tn_tensor *expected) {
    EXPECT_TYPE(y, tn_dtype_of(expected), tn_shape_of(expected));
    Array a = array_of(y), b = array_of(expected);
    Real largest = 0;
    for (int64_t i = 0; i < b.count; i++) largest = fmaxl(largest, cabsl(b.at[i]));
    Real allowed = among(b.dtype, INEXACTS) ? 4 * ulp_in(b.dtype, largest) : 0;
    for (int64_t i = 0; i < b.count; i++)
        if (!same_value(a.at[i], b.at[i]) && !(cabsl(a.at[i] - b.at[i]) <= allowed))
            FAIL("refusing allocation %d changes element %" PRId64 " from %s to %s",
                 heap.first_refused, i, value_text(b.at[i]), value_text(a.at[i]));
}

static bool attempt_evaluation(void *context) {
    Evaluation *evaluation = context;
    tn_tensor *y[MAX_INPUTS];
    if (!evaluate_function(evaluation->function, evaluation->inputs, y)) return false;
    stop_failing_allocations();
    for (int i = 0; i < evaluation->function->output_count; i++)
        expect_equivalent(y[i], evaluation->expected[i]);
    return true;
}

static void starve(const Function *f) {
    Evaluation evaluation = {.function = f};
    for (int i = 0; i < f->input_count; i++) {
        Packed packed = pack_array(&f->inputs[i]);
        evaluation.inputs[i] = place_operand(&f->inputs[i], &packed, draw_layout(f->trial)).tensor;
    }
    if (!evaluate_function(f, evaluation.inputs, evaluation.expected))
        FAIL("%s", tn_error_message());
    if (fail_each_allocation(attempt_evaluation, &evaluation) == 0)
        FAIL("the hook saw no allocation");
}

void test_allocation_failures(const Record *record) {
    int dtypes = ONLY(main_dtype(record)) | ONLY(TN_F16) | ONLY(TN_C128) | ONLY(TN_I64);
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++) {
        for (int round = 3; among(dtype, dtypes & record->dtypes) && round < 5; round++) {
            Trial *t = begin_trial(record, dtype, round % 2 ? TINY : MODEST, round);
            run_reference(t);
            /* This deep, a scope that the library opens takes memory too. */
            for (int depth = 0; round % 2 && depth < 32; depth++) tn_scope_begin();
            Function op = op_function(t);
            starve(&op);
            if (differentiable_operands(t, 1)) {
                Function vjp = vjp_function(&op, differentiable_operands(t, 1));
                starve(&vjp);
            }
            end_trial();
        }
    }
}
