#include "runtime/core/dispatch.h"

#include <float.h>
#include <math.h>

#include "runtime/base/element.h"
#include "runtime/core/deferral.h"
#include "runtime/core/observer.h"

enum { INLINE_INPUTS = 8 };

/* Steps through a row's operand letters. */
static const char *next_role(const char *role) { return role[1] == '*' ? role : role + 1; }

tn_status check_same_values(const char *name, const tn_tensor *first, const tn_tensor *x) {
    if (x->dtype != first->dtype)
        return fail(name, TN_ERROR_DTYPE, "%s and %s: operands share one dtype; convert with %s",
                    dtypes[first->dtype].name, dtypes[x->dtype].name,
                    (DTYPE_BIT(first->dtype) | DTYPE_BIT(x->dtype)) & DTYPES_QUANTIZED
                        ? "tn_quantize or tn_dequantize"
                        : "tn_cast");
    if (x->range.min == first->range.min && x->range.max == first->range.max) return TN_OK;
    return fail(name, TN_ERROR_DTYPE,
                "quantized ranges [%g, %g] and [%g, %g] differ; convert with tn_dequantize",
                first->range.min, first->range.max, x->range.min, x->range.max);
}

/* Checks the operands against the row, and finds the dtype and range of the values. */
static ALWAYS_INLINE tn_status validate(op_call *call, quantized_range *range, bool *has_numbers) {
    const tn_tensor *first = NULL;
    tn_dtype of_numbers = TN_I64;
    const char *role = call->op->operands;
    for (size_t i = 0; i < call->count; i++)
        if (UNLIKELY(!is_present(call->inputs[i]))) return fail_null(call->name);
    for (size_t i = 0; i < call->count; i++, role = next_role(role)) {
        const tn_tensor *x = call->inputs[i];
        tn_status status = TN_OK;
        *has_numbers |= x->is_number;
        if (UNLIKELY(x->layout != TN_DENSE))
            status = *role == 'p' && x->layout == TN_PACKED ? TN_OK : check_layout(call->name, x);
        else if (*role == 'b')
            status = check_dtype(call->name, "the condition", x->dtype, DTYPES_BOOL);
        else if (*role == 'i')
            status = check_dtype(call->name, "indices", x->dtype, DTYPES_INDEX);
        else if (*role != 'v')
            continue;
        else if (x->is_number)
            of_numbers = x->dtype == TN_F64 ? TN_F64 : of_numbers;
        else if (!first)
            first = x;
        else if (x->dtype != first->dtype || dtype_in(x->dtype, DTYPES_QUANTIZED))
            status = check_same_values(call->name, first, x);
        if (status) return status;
    }
    call->dtype = first ? first->dtype : of_numbers;
    if (first) *range = first->range;
    return LIKELY(dtype_in(call->dtype, call->op->dtypes))
               ? TN_OK
               : check_dtype(call->name, "operands", call->dtype, call->op->dtypes);
}

static ALWAYS_INLINE tn_tensor *run_now(const op_call *call, const op_result *planned) {
    const op_form *form = call->op->form;
    tn_tensor *result =
        form->run ? tensor_new_inline(call->thread, planned->dtype, &planned->shape, call->name)
                  : tensor_view(call->thread, call->inputs[0], &planned->shape, planned->strides,
                                planned->offset, call->name);
    if (!result) return NULL;
    if (dtype_in(planned->dtype, DTYPES_QUANTIZED)) result->range = planned->range;
    if (!form->run || form->run(call, result) == TN_OK) return result;
    tensor_drop(call->thread, result);
    return NULL;
}

/* A view needs no elements, so in a fused scope it leaves them pending. */
static ALWAYS_INLINE tn_tensor *infer_and_run(op_id id, const op_call *call,
                                              quantized_range range) {
    thread_state *thread = call->thread;
    const op_form *form = call->op->form;
    const deferrer *later = thread->deferring;
    bool follows_pending = false;
    if (UNLIKELY(any_waits(call->inputs, call->count))) {
        follows_pending = later && (form->run ? later->could_wait(call)
                                              : !call->inputs[0]->base->storage.is_lost);
        if (!follows_pending && !force_pending(thread, call->inputs, call->count)) return NULL;
    }
    op_result planned;
    planned.dtype = result_dtype(call->op->result, call->dtype);
    planned.range = range;
    planned.offset = 0;
    if (form->infer(call, &planned)) return NULL;
    const bool waits = later && form->run && later->should_wait(call, &planned, follows_pending);
    tn_tensor *result = waits ? later->defer(id, call, &planned) : run_now(call, &planned);
    if (result && thread->observers)
        return conclude_observed(thread, id, call->inputs, call->count, call->attributes, result);
    return adopt(thread, result);
}

static tn_tensor *execute(op_id id, const op_call *call, quantized_range range) {
    span_begin(call->thread);
    tn_tensor *result = infer_and_run(id, call, range);
    if (LIKELY(!call->thread->profile)) return result;
    if (result && result->storage.call) {
        profile_drop_span(call->thread->profile); /* its pass will have a row */
        return result;
    }
    size_t bytes = result && call->op->form->run ? tensor_bytes(result) : 0;
    for (size_t i = 0; bytes && i < call->count; i++) bytes += tensor_bytes(call->inputs[i]);
    span_end(call->thread, call->name, bytes);
    return result;
}

tn_tensor *number_as(thread_state *thread, const tn_tensor *x, tn_dtype dtype,
                     const char *function) {
    if (!dtype_in(dtype, DTYPES_NUMBER))
        return REFUSE(function, TN_ERROR_DTYPE, "a number scalar cannot be %s%s",
                      tn_dtype_name(dtype),
                      dtype == TN_BOOL ? "" : "; convert with tn_quantize or tn_dequantize");
    const any_element *given = x->data;
    any_element value;
    if (x->dtype == TN_F64 && dtype == TN_F32 && fabs(given->f64) <= FLT_MAX)
        value = (any_element){.f32 = (float)given->f64}; /* the usual case, without long doubles */
    else if (element_from_number(function, dtype,
                                 x->dtype == TN_I64 ? (long double)given->i64 : given->f64, &value))
        return NULL;
    tn_tensor *scalar = tensor_allocate(thread, dtype, &x->shape, dtype_size(dtype), function);
    if (scalar) *(any_element *)scalar->data = value; /* blocks come in multiples of 64 bytes */
    return scalar;
}

/* Runs the call with its number scalars replaced by ordinary ones. */
static tn_tensor *execute_with_numbers(op_id id, const op_call *call, quantized_range range) {
    tn_tensor *few[INLINE_INPUTS];
    tn_tensor **inputs =
        call->count <= INLINE_INPUTS
            ? few
            : memory_allocate_array(call->thread, call->count, sizeof(tn_tensor *), call->name);
    if (!inputs) return NULL;
    size_t ready = 0;
    for (const char *role = call->op->operands; ready < call->count;
         ready++, role = next_role(role)) {
        tn_tensor *x = call->inputs[ready];
        tn_dtype dtype = *role == 'v' ? call->dtype : x->dtype;
        inputs[ready] = x->is_number ? number_as(call->thread, x, dtype, call->name) : x;
        if (!inputs[ready]) break;
    }
    op_call resolved = *call;
    resolved.inputs = inputs;
    tn_tensor *result = ready == call->count ? execute(id, &resolved, range) : NULL;
    for (size_t i = 0; i < ready; i++)
        if (inputs[i] != call->inputs[i]) tensor_drop(call->thread, inputs[i]);
    if (inputs != few) memory_free(call->thread, inputs);
    return result;
}

static __attribute__((noinline)) tn_tensor *dispatch_in_standard_mode(op_id id,
                                                                      tn_tensor *const *inputs,
                                                                      size_t count,
                                                                      const void *attributes) {
    STANDARD_FLOAT_MODE;
    return dispatch(id, inputs, count, attributes);
}

tn_tensor *dispatch(op_id id, tn_tensor *const *inputs, size_t count, const void *attributes) {
    const op_row *op = &op_table[id];
    thread_state *thread = current_thread();
    /* A view computes nothing. */
    if (op->form->run && !thread->host_mode.is_checked && UNLIKELY(!float_mode_is_standard()))
        return dispatch_in_standard_mode(id, inputs, count, attributes);
    if (UNLIKELY(count == 1 && is_present(inputs[0]) && inputs[0]->layout != TN_DENSE) &&
        op->form->apply_to_sparse)
        return op->form->apply_to_sparse(id, inputs[0], attributes);
    op_call call = {thread, op, op->name, inputs, count, attributes, TN_NO_DTYPE};
    quantized_range range = {0, 0};
    bool has_numbers = false;
    if (validate(&call, &range, &has_numbers)) return NULL;
    if (UNLIKELY(has_numbers)) return execute_with_numbers(id, &call, range);
    return UNLIKELY(thread->profile) ? execute(id, &call, range) : infer_and_run(id, &call, range);
}

static tn_status notify(thread_state *thread, const observed_call *call) {
    for (observer *watcher = thread->observers; watcher; watcher = watcher->next) {
        const tn_status status = watcher->paused ? TN_OK : watcher->on_call(watcher, call);
        if (status) return status;
    }
    return TN_OK;
}

tn_tensor *conclude_observed(thread_state *thread, op_id id, tn_tensor *const *inputs, size_t count,
                             const void *attributes, tn_tensor *result) {
    const observed_call call = {
        id, inputs, count, attributes, op_table[id].form->attribute_bytes, &result, 1};
    if (notify(thread, &call) == TN_OK) return adopt(thread, result);
    tensor_drop(thread, result);
    return NULL;
}

static tn_status infer_and_run_several(const op_call *call, quantized_range range,
                                       tn_tensor **results) {
    const op_form *form = call->op->form;
    op_result planned[MAX_RESULTS];
    for (size_t i = 0; i < form->result_count; i++) {
        planned[i].dtype = result_dtype(call->op->result, call->dtype);
        planned[i].range = range;
    }
    const tn_status status = form->infer(call, planned);
    if (status) return status;
    for (size_t i = 0; i < form->result_count; i++) {
        if (planned[i].dtype == TN_NO_DTYPE) continue;
        results[i] = tensor_new(call->thread, planned[i].dtype, &planned[i].shape, call->name);
        if (!results[i]) return call->thread->error;
        if (dtype_in(planned[i].dtype, DTYPES_QUANTIZED)) results[i]->range = planned[i].range;
    }
    return form->run_several(call, results);
}

tn_status dispatch_several(op_id id, tn_tensor *const *inputs, size_t count, const void *attributes,
                           tn_tensor **results) {
    STANDARD_FLOAT_MODE;
    thread_state *thread = current_thread();
    const op_form *form = op_table[id].form;
    op_call call = {thread, &op_table[id], op_table[id].name, inputs,
                    count,  attributes,    TN_NO_DTYPE};
    for (size_t i = 0; i < form->result_count; i++) results[i] = NULL;
    quantized_range range = {0, 0};
    bool has_numbers = false;
    tn_status status = validate(&call, &range, &has_numbers);
    if (status) return status;
    if (!force_together(thread, inputs, count)) return thread->error;
    span_begin(thread);
    status = infer_and_run_several(&call, range, results);
    if (!status)
        status =
            notify(thread, &(observed_call){id, inputs, count, attributes, form->attribute_bytes,
                                            results, form->result_count});
    size_t bytes = 0;
    for (size_t i = 0; !status && i < count; i++) bytes += tensor_bytes(inputs[i]);
    for (size_t i = 0; i < form->result_count; i++) {
        if (status) tensor_drop(thread, results[i]);
        results[i] = status ? NULL : adopt(thread, results[i]);
        if (results[i]) bytes += tensor_bytes(results[i]);
    }
    span_end(thread, call.name, bytes);
    return status;
}

tn_status check_list(const char *function, tn_tensor *const *inputs, size_t count) {
    if (!inputs || !count)
        return fail(function, TN_ERROR_ARGUMENT, "the list of tensors is %s",
                    count ? "NULL" : "empty");
    for (size_t i = 0; i < count; i++)
        if (!is_present(inputs[i])) return fail_null(function);
    return force_together(current_thread(), inputs, count) ? TN_OK : tn_error_code();
}
