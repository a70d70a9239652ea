#include "runtime/engines/segments/csr_form.h"

#include "runtime/base/pool.h"
#include "runtime/engines/index_checks.h"
#include "runtime/engines/panels.h"
#include "runtime/engines/segments/grouping.h"

/* Any thread may multiply by a matrix, so the first to finish a form publishes it. */
typedef struct {
    tn_tensor *indices;
    _Atomic(csr_form *) by_axis[2];
} kept_forms;

static void free_kept_forms(void *user) {
    kept_forms *kept = user;
    thread_state *thread = current_thread();
    tensor_drop(thread, kept->indices);
    memory_free(thread, kept->by_axis[0]);
    memory_free(thread, kept->by_axis[1]);
    memory_free(thread, kept);
}

tn_tensor *with_room_for_csr(thread_state *thread, tn_tensor *indices, const char *function) {
    kept_forms *kept = memory_allocate(thread, sizeof *kept, function);
    tn_tensor *keeper =
        kept ? tensor_allocate(thread, indices->dtype, &indices->shape, 0, function) : NULL;
    if (!keeper) {
        memory_free(thread, kept);
        return NULL;
    }
    kept->indices = tensor_retain(indices->base);
    atomic_init(&kept->by_axis[0], NULL);
    atomic_init(&kept->by_axis[1], NULL);
    keeper->data = indices->data;
    keeper->storage.borrowed = true;
    keeper->storage.read_only = false;
    keeper->storage.release = free_kept_forms;
    keeper->storage.user = kept;
    return keeper;
}

enum { TASK_ENTRIES = 1 << 13, ENTRY_COST = 8 };

typedef struct {
    const int64_t *order;
    matrix to;
    const tn_tensor *x;
} listing;

static void list_task(void *context, int64_t task, int worker) {
    (void)worker;
    const listing *job = context;
    const tn_tensor *x = job->x;
    const int64_t first = task * TASK_ENTRIES;
    const int64_t count = least(TASK_ENTRIES, x->count - first);
    const matrix to = submatrix(job->to, first, 0, dtype_size(x->dtype));
    const matrix from = {element_at(x, job->order ? 0 : first * x->strides[0]), x->strides[0], 1};
    if (job->order)
        pick_rows(x->dtype, &to, &from, job->order + first, count, 1, false);
    else
        copy_slots[x->dtype].tile(&to, &from, (size_t)count, 1);
}

void list_in_order(const csr_form *form, void *to, const tn_tensor *x) {
    pool_run(pool_workers((double)x->count * ENTRY_COST), divide_up(x->count, TASK_ENTRIES),
             list_task, &(listing){form->order, {to, 1, 1}, x});
}

static csr_form *compress(const op_call *call, tn_tensor *rows, const tn_tensor *columns,
                          int64_t height) {
    unsigned found = 0;
    rows = surveyed_indices(call, rows, height, "row", 0, &found);
    if (!rows) return NULL;
    const entry_list entries = {rows->data, NULL, rows->count};
    const size_t count = (size_t)entries.count;
    const size_t words =
        sizeof(csr_form) / sizeof(int64_t) + (size_t)height + 1 + count * (found ? 2 : 1);
    csr_form *form = memory_allocate_array(call->thread, words, sizeof(int64_t), call->name);
    if (form) {
        form->columns = form->starts + height + 1;
        form->order = found ? form->columns + count : NULL;
        if (!found) find_starts(form->starts, height, entries);
        if (found && sort_by_segment(call, form->starts, form->order, height, entries)) {
            memory_free(call->thread, form);
            form = NULL;
        }
    }
    tensor_drop(call->thread, rows);
    if (form) list_in_order(form, form->columns, columns);
    return form;
}

const csr_form *csr_form_of(const op_call *call, tn_tensor *rows, tn_tensor *columns,
                            int64_t height, csr_form **unkept) {
    const storage *held = &rows->base->storage;
    if (!held->borrowed || held->release != free_kept_forms || columns->base != rows->base)
        return *unkept = compress(call, rows, columns, height);
    kept_forms *kept = held->user;
    _Atomic(csr_form *) *slot = &kept->by_axis[rows->data != rows->base->data];
    csr_form *earlier = atomic_load_explicit(slot, memory_order_acquire);
    if (earlier) return earlier;
    csr_form *form = compress(call, rows, columns, height);
    /* A real-time thread's memory is only lent. */
    if (form && (call->thread->reserve || !atomic_compare_exchange_strong(slot, &earlier, form)))
        *unkept = form;
    return form;
}
