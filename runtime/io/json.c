/* Jansson's parser does not survive a failed allocation: it drops a byte, and may then overrun a
 * buffer. So its blocks are listed as it takes them, and a failure jumps out of it. Its one
 * allocator serves the whole process; outside a parse of ours, requests pass through unchanged. */
#include "runtime/io/json.h"

#include <setjmp.h>

typedef struct {
    source from;
    tn_status status;
    void **blocks; /* all that the parser has taken */
    size_t count, capacity;
    void *returned; /* those that it has given back, each pointing to the one before */
    jmp_buf out_of_memory;
} parse;

static _Thread_local parse *running;
static json_malloc_t outer_allocate;
static json_free_t outer_release;

static void *allocate(size_t bytes) {
    parse *p = running;
    if (!p) return outer_allocate(bytes);
    if (p->count == p->capacity) {
        p->capacity = 2 * p->capacity + 64;
        void **larger = realloc(p->blocks, p->capacity * sizeof *larger);
        if (!larger) longjmp(p->out_of_memory, 1);
        p->blocks = larger;
    }
    void *block = outer_allocate(bytes < sizeof(void *) ? sizeof(void *) : bytes);
    if (!block) longjmp(p->out_of_memory, 1);
    return p->blocks[p->count++] = block;
}

static void release(void *block) {
    if (!running) {
        outer_release(block);
        return;
    }
    *(void **)block = running->returned;
    running->returned = block;
}

__attribute__((constructor)) static void wrap_allocator(void) {
    json_get_alloc_funcs(&outer_allocate, &outer_release);
    json_set_alloc_funcs(allocate, release);
}

static size_t feed(void *buffer, size_t capacity, void *user) {
    parse *p = user;
    const uint64_t left = p->from.end - p->from.position;
    const size_t bytes = left < capacity ? left : capacity;
    parse *suspended = running;
    running = NULL; /* the host's error callback may use Jansson too */
    if (!p->status) p->status = source_read(&p->from, buffer, bytes, "the header");
    running = suspended;
    return p->status ? 0 : bytes;
}

static bool parse_within_memory(parse *p, json_t **value, json_error_t *error) {
    if (setjmp(p->out_of_memory)) return false;
    *value = json_load_callback(feed, p, JSON_REJECT_DUPLICATES, error);
    return true;
}

tn_status read_json(const source *from, json_t **value, json_error_t *error) {
    parse p = {.from = *from};
    json_malloc_t in_use;
    json_get_alloc_funcs(&in_use, NULL);
    running = in_use == allocate ? &p : NULL; /* a jump must not pass through the host's code */
    const bool is_whole = parse_within_memory(&p, value, error);
    running = NULL;
    for (void *earlier = NULL; is_whole && p.returned; p.returned = earlier) {
        earlier = *(void **)p.returned;
        outer_release(p.returned);
    }
    while (!is_whole && p.count) outer_release(p.blocks[--p.count]);
    free(p.blocks);
    if (is_whole && !p.status) return TN_OK;
    if (is_whole) json_decref(*value);
    *value = NULL;
    return p.status ? p.status : report_no_memory(from->at);
}
