#include "process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/harness/harness.h"

enum { HANG_SECONDS = 100 };

static void *repeat_job(void *context) {
    Crowd *crowd = context;
    do {
        if (!crowd->job(crowd->context)) crowd->failed = true;
    } while (!atomic_load_explicit(&crowd->stopping, memory_order_relaxed));
    return NULL;
}

void start_crowd(Crowd *crowd, int count, Job *job, void *context) {
    *crowd = (Crowd){.job = job, .context = context, .count = count};
    ck_assert_int_le(count, COUNT_OF(crowd->threads));
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&crowd->threads[i], NULL, repeat_job, crowd), 0);
}

bool stop_crowd(Crowd *crowd) {
    atomic_store_explicit(&crowd->stopping, true, memory_order_relaxed);
    for (int i = 0; i < crowd->count; i++) pthread_join(crowd->threads[i], NULL);
    return !crowd->failed;
}

pid_t start_child(Job *job, void *context) {
    const pid_t child = fork();
    if (child != 0) return child;
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HANG_SECONDS);
    _exit(job(context) ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool child_succeeded(pid_t child) {
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

long process_status(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    ck_assert_ptr_nonnull(status);
    const size_t length = strlen(field);
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, length) == 0 && line[length] == ':')
            value = strtol(line + length + 1, NULL, 10);
    (void)fclose(status);
    ck_assert_int_ge(value, 0);
    return value;
}
