/* The tensors that a step writes: making the buffers, and finding any of them by address.
 *
 * Their address ranges are disjoint. So sorting by any one address in each puts the ranges in
 * order, and a tensor that meets one of them meets a neighbour of its own address. */
#include "runtime/base/sort_items.h"
#include "runtime/core/observer.h"
#include "runtime/core/overlap.h"
#include "runtime/engines/move.h"
#include "runtime/optimizer/optimizer.h"

static int by_address(const void *first, const void *second) {
    const written_tensor *a = first, *b = second;
    const uintptr_t here = (uintptr_t)a->tensor->data, there = (uintptr_t)b->tensor->data;
    return (here > there) - (here < there);
}

static void list_tensor(tn_optimizer *optimizer, const slot *own, const tn_tensor *x) {
    if (x->count) optimizer->written[optimizer->written_count++] = (written_tensor){x, own};
}

static void sort_list(tn_optimizer *optimizer) {
    sort_items(optimizer->written, optimizer->written_count, sizeof(written_tensor), by_address);
}

tn_status index_parameters(const char *function, tn_optimizer *optimizer) {
    for (const slot *own = optimizer->slots; own < optimizer->slots + optimizer->count; own++)
        list_tensor(optimizer, own, own->parameter);
    sort_list(optimizer);
    for (size_t i = 1; i < optimizer->written_count; i++) {
        const written_tensor *a = &optimizer->written[i - 1], *b = a + 1;
        if (!may_overlap(a->tensor, b->tensor)) continue;
        return fail(function, TN_ERROR_ARGUMENT,
                    "parameters %td and %td may share memory: their address ranges overlap",
                    (a->own < b->own ? a : b)->own - optimizer->slots,
                    (a->own < b->own ? b : a)->own - optimizer->slots);
    }
    return TN_OK;
}

const written_tensor *find_overlap(const tn_optimizer *optimizer, const tn_tensor *x) {
    const written_tensor *next = optimizer->written;
    for (size_t left = optimizer->written_count; left > 1; left -= left / 2)
        if ((uintptr_t)next[left / 2].tensor->data <= (uintptr_t)x->data) next += left / 2;
    for (int i = 0; i < 2 && next < optimizer->written + optimizer->written_count; i++, next++)
        if (may_overlap(next->tensor, x)) return next;
    return NULL;
}

tn_status reserve_buffers(const char *function, tn_optimizer *optimizer, const double *settings) {
    thread_state *thread = current_thread();
    const size_t listed = optimizer->written_count;
    tn_status status = TN_OK;
    for (slot *own = optimizer->slots; own < optimizer->slots + optimizer->count; own++) {
        for (int k = 0; !status && k < BUFFER_COUNT; k++) {
            if (own->buffers[k] || !uses_buffer(optimizer->kind, settings, own, k)) continue;
            own->buffers[k] = tensor_new(thread, computing_dtype(own->parameter->dtype),
                                         &own->parameter->shape, function);
            if (own->buffers[k])
                list_tensor(optimizer, own, own->buffers[k]);
            else
                status = TN_ERROR_MEMORY;
        }
    }
    if (optimizer->written_count > listed) sort_list(optimizer);
    return status;
}

void reset_buffer(const slot *own, int buffer) {
    announce_write(current_thread(), own->buffers[buffer]);
    if (buffer == MASTER)
        convert_tensor(own->buffers[buffer], own->parameter);
    else
        zero_tensor(own->buffers[buffer]);
}
