#include "starvation.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>

#include "test/harness/files.h"

/* glibc's second names for its allocator. */
void *system_malloc(size_t size) __asm__("__libc_malloc");
void *system_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *system_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *system_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void system_free(void *block) __asm__("__libc_free");

static struct {
    atomic_bool counting;
    atomic_int requests, refusals, blocks, first_refused, last_refused;
    _Atomic(void *) last_block,
        last_caller; /* of the malloc before the first refusal, until freed */
} heap;

static _Thread_local int calls_here;
int allocator_calls(void) { return calls_here; }

static bool refuses(void) {
    calls_here++;
    if (!heap.counting) return false;
    const int request = heap.requests++;
    if (request < heap.first_refused || request > heap.last_refused) return false;
    heap.refusals++;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block) {
    heap.blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void *malloc(size_t size) {
    void *block = refuses() ? NULL : counted(system_malloc(size));
    if (heap.counting && heap.requests == heap.first_refused) {
        heap.last_block = block;
        heap.last_caller = __builtin_return_address(0);
    }
    return block;
}

void *calloc(size_t count, size_t size) {
    return refuses() ? NULL : counted(system_calloc(count, size));
}

void *realloc(void *block, size_t size) {
    if (!block) return malloc(size);
    return refuses() ? NULL : system_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return refuses() ? NULL : counted(system_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block) {
    calls_here++;
    heap.blocks -= block != NULL;
    if (block == heap.last_block) heap.last_block = NULL;
    system_free(block);
}

static atomic_int threads_allowed = INT_MAX;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    if (threads_allowed-- <= 0) return EAGAIN;
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, start, argument);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void allow_threads(int count) { threads_allowed = count; }

typedef struct {
    Job *attempt;
    void (*verify)(bool succeeded, void *context);
    void *context;
} Starved;

/* When libzip 1.7 cannot allocate a layer of a source, it loses the state that it just made for it.
 */
static bool libzip_lost_a_block(void) {
    Dl_info caller;
    return heap.last_block && dladdr(heap.last_caller, &caller) &&
           strstr(caller.dli_fname, "libzip");
}

/* Returns how many blocks it left behind. */
static int run_attempt(const Starved *starved, int first, int last) {
    const int blocks = heap.blocks;
    const tn_scope scope = tn_scope_begin();
    heap.requests = heap.refusals = 0;
    heap.last_block = NULL;
    heap.first_refused = first;
    heap.last_refused = last;
    heap.counting = true;
    const bool succeeded = starved->attempt(starved->context);
    heap.counting = false;
    ck_assert_msg(succeeded || heap.refusals, "failed with memory to spare: %s",
                  tn_error_message());
    ck_assert_msg(tn_error_code() == (succeeded ? TN_OK : TN_ERROR_MEMORY),
                  "refusing mallocs %d to %d: %s with status %d \"%s\"", first, last,
                  succeeded ? "success" : "failure", tn_error_code(), tn_error_message());
    tn_error_clear();
    starved->verify(succeeded, starved->context);
    tn_scope_end(scope);
    return heap.blocks - blocks - libzip_lost_a_block();
}

int fail_each_malloc(Job *attempt, void (*verify)(bool succeeded, void *context), void *context) {
    const Starved starved = {attempt, verify, context};
    tn_set_cache_capacity(0);
    setenv("TZ", "UTC0", 1);      /* or mktime replaces a block of its own at each call */
    run_attempt(&starved, 0, -1); /* makes what the libraries keep for good */
    const int files = count_files("/proc/self/fd");
    int point = 0;
    do {
        for (int for_good = 0; for_good < 2; for_good++) {
            const int leaked = run_attempt(&starved, point, for_good ? INT_MAX : point);
            ck_assert_msg(leaked <= 0, "refusing malloc %d leaks %d blocks", point, leaked);
        }
        point++;
    } while (heap.refusals);
    ck_assert_int_eq(count_files("/proc/self/fd"), files);
    return point - 1;
}
