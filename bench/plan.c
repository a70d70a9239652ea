#include "plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "catalog.h"
#include "workloads.h"

typedef struct {
    const options *o;
    void (*visit)(const request *r, void *context);
    void *context;
} visitor;

static void append(char text[NAME_BYTES], const char *more) {
    strncat(text, more, NAME_BYTES - 1 - strlen(text));
}

static void offer(const visitor *v, request r) {
    r.backward = v->o->request.backward;
    r.fused = v->o->request.fused;
    if (r.backward) append(r.name, "/backward");
    if (r.backward && r.prepare_program) return;
    if (!v->o->has_filter || regexec(&v->o->filter, r.name, 0, NULL, 0) == 0)
        v->visit(&r, v->context);
}

/* Its name is like add/f32/64x64,64 or sum/f32/64x64/axis0. */
static void offer_op(const visitor *v, const char *op, tn_dtype dtype, int64_t size) {
    request r = v->o->request;
    r.op = op;
    r.dtype = dtype;
    r.shapes[0] = '\0';
    char piece[32];
    (void)snprintf(r.name, sizeof r.name, "%s/%s/", op, tn_dtype_name(dtype));
    for (const char *at = v->o->request.shapes; *at; at++) {
        (void)(*at == 'N' ? snprintf(piece, sizeof piece, "%" PRId64, size)
                          : snprintf(piece, sizeof piece, "%c", *at));
        append(r.shapes, piece);
        append(r.name, *at == ' ' ? "," : piece);
    }
    (void)snprintf(piece, sizeof piece, "/axis%d", r.axis);
    if (r.has_axis) append(r.name, piece);
    offer(v, r);
}

static void offer_sizes(const visitor *v, const char *op, tn_dtype dtype) {
    const options *o = v->o;
    for (int64_t size = o->sweep_first;; size *= o->sweep_factor) {
        offer_op(v, op, dtype, size);
        if (!o->sweep_factor || size > o->sweep_last / o->sweep_factor) return;
    }
}

void for_each_request(const options *o, void (*visit)(const request *r, void *context),
                      void *context) {
    const visitor v = {o, visit, context};
    const size_t offered = o->has_filter ? workload_count : REFERENCE_WORKLOADS;
    for (size_t i = 0; !o->request.op && i < offered; i++) offer(&v, workloads[i]);
    for (size_t at = 0; o->request.op && op_at(at); at++) {
        const catalog_op *op = op_at(at);
        if (!o->all_ops && strcmp(op->name, o->request.op) != 0) continue;
        for (tn_dtype dtype = 0; tn_dtype_size(dtype); dtype++)
            if (o->all_dtypes || dtype == o->request.dtype) offer_sizes(&v, op->name, dtype);
    }
}
