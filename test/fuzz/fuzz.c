/* libFuzzer's entry points, and the invariants that hold for every target. */
#include "fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { LARGEST_BLOCK = 16 << 20 };

void require(bool holds, const char *condition, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s does not hold; the error is \"%s\"\n", file, line, condition,
            tn_error_message());
    abort();
}

bool memory_may_fail_late;

bool is_late_failure(void) { return memory_may_fail_late && tn_error_code() == TN_ERROR_MEMORY; }

void check_outcome(const char *function, bool failed) {
    if (is_late_failure()) {
        tn_error_clear();
        return;
    }
    const size_t length = strlen(function);
    const char *message = tn_error_message();
    const bool named = strncmp(message, function, length) == 0 && message[length] == ':';
    if (failed ? !named : *message) fprintf(stderr, "after tn_%s:\n", function);
    REQUIRE(failed == (tn_error_code() != TN_OK));
    REQUIRE(failed ? named : !*message);
    tn_error_clear();
}

void check_elements(tn_tensor *x) {
    const size_t bytes = (size_t)tn_elements_of(x) * tn_dtype_size(tn_dtype_of(x));
    uint8_t *elements = malloc(bytes + 1);
    REQUIRE(elements && tn_read(x, elements, bytes) == TN_OK);
    if (tn_dtype_of(x) == TN_BOOL)
        for (size_t i = 0; i < bytes; i++) REQUIRE(elements[i] <= 1);
    free(elements);
}

/* The library's own limit covers tensors. This one covers its working buffers too. */
static void *allocate_capped(size_t bytes, void *user) {
    (void)user;
    return bytes > LARGEST_BLOCK ? NULL : aligned_alloc(64, bytes);
}

static void release_block(void *block, size_t bytes, void *user) {
    (void)bytes, (void)user;
    free(block);
}

/* libFuzzer takes SIGUSR1 as a request to finish. */
static void finish(int signal_number) {
    (void)signal_number;
    if (raise(SIGUSR1)) abort();
}

/* libFuzzer's own limit is on wall time, which says little on a busy machine. */
static void limit_processor_time(long seconds) {
    const struct sigaction action = {.sa_handler = finish, .sa_flags = SA_RESTART};
    REQUIRE(sigaction(SIGPROF, &action, NULL) == 0);
    REQUIRE(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    REQUIRE(tn_set_allocator(
                &(tn_allocator){.allocate = allocate_capped, .release = release_block}) == TN_OK);
    const char *seconds = getenv("FUZZ_SECONDS");
    if (seconds) limit_processor_time(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    REQUIRE(tn_set_memory_limit(MEMORY_LIMIT) == TN_OK && tn_set_threads(1) == TN_OK);
    try_input(data, size);
    REQUIRE(tn_error_code() == TN_OK);
    REQUIRE(tn_live_bytes() == 0);
    return 0;
}
