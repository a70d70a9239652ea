/* Recording. */
#include "autodiff/tape.h"

#include <string.h>

#include "autodiff/taint.h"

enum { CHUNK_BYTES = 30 << 10, FIRST_INDEX_SIZE = 128 };

typedef struct chunk {
    _Alignas(16) struct chunk *next;
} chunk;

void *carve(tape *t, size_t bytes, const char *function) {
    if (UNLIKELY(bytes > t->free_bytes)) {
        const size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        chunk *fresh = memory_allocate(t->thread, sizeof *fresh + room, function);
        if (!fresh) return NULL;
        fresh->next = t->chunks;
        t->chunks = fresh;
        t->free_space = (char *)(fresh + 1);
        t->free_bytes = room;
    }
    t->free_space += bytes;
    t->free_bytes -= bytes;
    return t->free_space - bytes;
}

/* Fibonacci hashing: the high bits spread ids that come at regular intervals. */
static uint64_t hash_of(uint64_t id) { return id * 0x9E3779B97F4A7C15; }

/* The entry that holds `id`, or the free one where it would go. */
static index_entry *entry_for(index_entry *index, size_t size, uint64_t id) {
    size_t at = hash_of(id) >> (__builtin_clzll(size) + 1);
    while (index[at].id && index[at].id != id) at = (at + 1) & (size - 1);
    return &index[at];
}

void *find_record(const tape *t, uint64_t id) {
    if (id >= t->newest.id) return id == t->newest.id ? t->newest.found : NULL;
    return entry_for(t->index, t->index_size, id)->found;
}

static bool grow_index(tape *t, const char *function) {
    const size_t size = t->index_size ? 4 * t->index_size : FIRST_INDEX_SIZE;
    index_entry *index = memory_allocate(t->thread, size * sizeof *index, function);
    if (!index) return false;
    memset(index, 0, size * sizeof *index);
    for (size_t i = 0; i < t->index_size; i++)
        if (t->index[i].id) *entry_for(index, size, t->index[i].id) = t->index[i];
    memory_free(t->thread, t->index);
    t->index = index;
    t->index_size = size;
    return true;
}

static inline bool has_room_for(tape *t, size_t entries, const char *function) {
    return LIKELY(2 * (t->indexed + entries) <= t->index_size) || grow_index(t, function);
}

static inline void enter(tape *t, uint64_t id, void *found) {
    const index_entry entry = {id, found};
    *entry_for(t->index, t->index_size, id) = entry;
    if (id >= t->newest.id) t->newest = entry;
    t->indexed++;
}

bool set_record(tape *t, uint64_t id, void *found, const char *function) {
    if (!has_room_for(t, 1, function)) return false;
    enter(t, id, found);
    return true;
}

/* Notes a tensor in `v`, with its dimensions at `dims`. Returns the space after them. */
static inline int64_t *note(value *v, tn_tensor *x, bool save, int64_t *dims) {
    v->saved = save ? tensor_retain(x) : NULL;
    v->version = storage_version(x);
    v->storage_id = observe_storage(x);
    v->dtype = x->dtype;
    v->rank = (int32_t)x->shape.rank;
    v->dims = dims;
    for (int64_t i = 0; i < x->shape.rank; i++) *dims++ = x->shape.dims[i];
    return dims;
}

static inline record *wanted_origin(const tape *t, const observed_call *call, size_t operand) {
    record *origin = origin_of(t, call->inputs[operand]);
    return origin && partial_of(call->op, operand)->gradient != zero_gradient ? origin : NULL;
}

/* Starts a record without operands. Returns the space after the result's dimensions. */
static inline int64_t *start_record(tape *t, record *r, record *first, tn_tensor *result, bool save,
                                    int64_t *dims) {
    r->first_result = first;
    r->next_result = NULL;
    r->gradient = NULL;
    r->slices = NULL;
    r->count = 0;
    if (dtype_in(result->dtype, DTYPES_INEXACT)) enter(t, result->id, r);
    return note(&r->result, result, save, dims);
}

/* Appends the call. `origins` has those of its first operands, and `reads` says what to save. */
static record *append(tape *t, const observed_call *call, record *const *origins, unsigned reads,
                      const char *function) {
    size_t words = (call->attribute_bytes + 7) / 8;
    for (size_t i = 0; i < call->result_count; i++)
        words += call->results[i] ? (size_t)call->results[i]->shape.rank : 0;
    for (size_t i = 0; i < call->count; i++) words += (size_t)call->inputs[i]->shape.rank;
    const size_t bytes =
        call->result_count * sizeof(record) + call->count * sizeof(value) + words * sizeof(int64_t);
    record *r = has_room_for(t, call->result_count, function) ? carve(t, bytes, function) : NULL;
    if (!r) return NULL;
    int64_t *space = start_record(t, r, r, call->results[0], reads & READS_RESULT,
                                  (int64_t *)(r->operands + call->count));
    r->earlier = t->latest;
    r->op = call->op;
    r->count = call->count;
    for (size_t i = 0; i < call->count; i++) {
        value *operand = &r->operands[i];
        operand->origin = i < RULE_OPERANDS ? origins[i] : wanted_origin(t, call, i);
        bool read = (i < RULE_OPERANDS && reads >> i & 1) || reads & READS_ALL ||
                    (reads & READS_OWN && operand->origin);
        space = note(operand, call->inputs[i], read, space);
    }
    record *last = r;
    for (size_t i = 1; i < call->result_count; i++, last = last->next_result) {
        record *further = last->next_result = (record *)space;
        *further = (record){.first_result = r};
        space = (int64_t *)(further + 1);
        if (call->results[i])
            space = start_record(t, further, r, call->results[i], reads & READS_RESULT, space);
    }
    r->attributes =
        call->attribute_bytes ? memcpy(space, call->attributes, call->attribute_bytes) : NULL;
    t->latest = r;
    t->rule_flags |= reads;
    return r;
}

static tn_status on_call(observer *self, const observed_call *call) {
    tape *t = (tape *)self;
    if (t->stale || (call->result_count == 1 && !dtype_in(call->results[0]->dtype, DTYPES_INEXACT)))
        return TN_OK;
    record *origins[RULE_OPERANDS];
    unsigned reads = 0;
    bool depends = false;
    bool reads_tainted = false;
    for (size_t i = 0; i < call->count; i++) {
        record *origin = wanted_origin(t, call, i);
        if (i < RULE_OPERANDS) origins[i] = origin;
        reads_tainted |= origin == &tainted;
        if (!origin || origin == &tainted) continue;
        reads |= partial_of(call->op, i)->flags;
        depends = true;
    }
    if (!depends) return reads_tainted ? taint_results(t, call) : TN_OK;
    return append(t, call, origins, reads, op_table[call->op].name) ? TN_OK : TN_ERROR_MEMORY;
}

/* The link to the value with this storage, or the empty one where it would go. The bits of the
 * id's hash choose the branches, so the tree stays shallow without balancing. */
static value **link_for(tape *t, uint64_t storage_id) {
    value **link = &t->storage_tree;
    for (uint64_t path = hash_of(storage_id); *link && (*link)->storage_id != storage_id;
         path <<= 1)
        link = &(*link)->branches[path >> 63];
    return link;
}

static void plant(tape *t, value *v) {
    value **link = link_for(t, v->storage_id);
    v->branches[0] = v->branches[1] = NULL;
    if (!*link) *link = v;
}

/* Visits each record once, however many writes there are, and allocates nothing. */
static void on_write(observer *self, uint64_t storage_id) {
    tape *t = (tape *)self;
    /* The usual write is an optimizer's, to a source, and needs no tree. */
    const record *maker = find_record(t, storage_id);
    t->stale |= maker && maker->result.storage_id == storage_id;
    if (t->stale) return;
    for (record *r = t->latest; r != t->planted; r = r->earlier) {
        for (record *each = r; each; each = each->next_result) plant(t, &each->result);
        for (size_t i = 0; i < r->count; i++) plant(t, &r->operands[i]);
    }
    t->planted = t->latest;
    t->stale = *link_for(t, storage_id);
}

static void close_tape(observer *self) {
    tape *t = (tape *)self;
    observer_remove(t->thread, self);
    for (const record *r = t->latest; r; r = r->earlier) {
        for (const record *each = r; each; each = each->next_result)
            tensor_drop(t->thread, each->result.saved);
        for (size_t i = 0; i < r->count; i++) tensor_drop(t->thread, r->operands[i].saved);
    }
    for (chunk *next = NULL; t->chunks; t->chunks = next) {
        next = t->chunks->next;
        memory_free(t->thread, t->chunks);
    }
    memory_free(t->thread, t->index);
    memory_free(t->thread, t);
}

static tn_status check_sources(tn_tensor *const *sources, size_t count) {
    if (count && !sources)
        return fail("tape_begin", TN_ERROR_ARGUMENT, "the list of sources is NULL");
    for (size_t i = 0; i < count; i++) {
        tn_status status = check_layout("tape_begin", sources[i]);
        if (!status && sources[i]->is_number)
            status = fail("tape_begin", TN_ERROR_ARGUMENT,
                          "source %zu is a number scalar; make one with tn_full", i);
        if (!status)
            status = check_dtype("tape_begin", "a source", sources[i]->dtype, DTYPES_INEXACT);
        if (status) return status;
    }
    return TN_OK;
}

tn_tape *tn_tape_begin(tn_tensor *const *sources, size_t count) {
    if (check_sources(sources, count)) return NULL;
    thread_state *thread = current_thread();
    tape *t = memory_allocate(thread, sizeof *t + count * sizeof(record *), "tape_begin");
    if (!t) return NULL;
    *t = (tape){.observer = {.on_call = on_call,
                             .on_write = on_write,
                             .on_transfer = taint_destination,
                             .close = close_tape},
                .thread = thread,
                .source_count = count};
    observer_add(thread, &t->observer);
    bool ready = grow_index(t, "tape_begin");
    for (size_t i = 0; ready && i < count; i++) {
        t->sources[i] = find_record(t, sources[i]->id);
        if (!t->sources[i])
            t->sources[i] = append(t, &(observed_call){.results = &sources[i], .result_count = 1},
                                   NULL, READS_RESULT, "tape_begin");
        ready = t->sources[i];
    }
    /* The handle is the id, not the address, so that a stale one is always recognised. */
    if (ready) return (tn_tape *)(uintptr_t)t->observer.id; /* NOLINT(performance-no-int-to-ptr) */
    close_tape(&t->observer);
    return NULL;
}

tape *find_tape(thread_state *thread, tn_tape *handle, const char *function) {
    if (!handle)
        return thread->error ? NULL : REFUSE(function, TN_ERROR_ARGUMENT, "the tape is NULL");
    for (observer *watcher = thread->observers; watcher; watcher = watcher->next) {
        if (watcher->id != (uintptr_t)handle) continue;
        return watcher->paused ? REFUSE(function, TN_ERROR_STATE,
                                        "the tape is busy with a backward pass or a custom op")
                               : (tape *)watcher;
    }
    return REFUSE(function, TN_ERROR_STATE, "the tape has ended, or belongs to another thread");
}

void tn_tape_end(tn_tape *tape_handle) {
    tape *t = tape_handle ? find_tape(current_thread(), tape_handle, "tape_end") : NULL;
    if (t) close_tape(&t->observer);
}
