/* Measures, on two cores, what the model of the pool charges for a job. The figures are the
 * constants of runtime/base/core_model.c. Each is a median. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 501, TRIPS = 100, LINES = 32, SLEEP_MICROSECONDS = 400 };

typedef struct {
    _Alignas(128) _Atomic int64_t value;
} line;

static line question, answer, lines[LINES];
static sem_t bell;

static int64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (int64_t)t.tv_sec * 1000000000 + t.tv_nsec;
}

static void await(line *awaited, int64_t value) {
    while (awaited->value != value) {
    }
}

/* In each round it answers some questions, writes all the lines, and sleeps until the bell. */
static void *partner(void *unused) {
    for (int64_t round = 0, turn = 0; round < ROUNDS; round++) {
        for (int i = 0; i <= TRIPS; i++) {
            await(&question, ++turn);
            for (int k = 0; i == TRIPS && k < LINES; k++) lines[k].value = turn;
            answer.value = turn;
        }
        while (sem_wait(&bell)) {
        }
        answer.value = ++turn;
    }
    return unused;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *what, double *times) {
    qsort(times, ROUNDS, sizeof *times, by_value);
    printf("%8.0f ns  %s\n", times[ROUNDS / 2], what);
}

int main(void) {
    static double one_way[ROUNDS], per_line[ROUNDS], ring[ROUNDS], wake_up[ROUNDS];
    pthread_t thread;
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < 2) {
        (void)fputs("tenon-hand-over: this needs two cores\n", stderr);
        return EXIT_FAILURE;
    }
    if (sem_init(&bell, 0, 0) || pthread_create(&thread, NULL, partner, NULL)) return EXIT_FAILURE;
    for (int64_t round = 0, turn = 0; round < ROUNDS; round++) {
        int64_t start = now();
        for (int i = 0; i <= TRIPS; i++) {
            if (i == TRIPS) one_way[round] = (double)(now() - start) / (2 * TRIPS);
            question.value = ++turn;
            await(&answer, turn);
        }
        start = now();
        for (int k = 0; k < LINES; k++) await(&lines[k], turn);
        per_line[round] = (double)(now() - start) / LINES;

        usleep(SLEEP_MICROSECONDS);
        start = now();
        sem_post(&bell);
        ring[round] = (double)(now() - start);
        await(&answer, ++turn);
        wake_up[round] = (double)(now() - start);
    }
    pthread_join(thread, NULL);
    report("for a store to reach another core", one_way);
    report("for each of many lines that another core wrote", per_line);
    report("to ring a sleeper's bell", ring);
    report("until that sleeper runs", wake_up);
    return EXIT_SUCCESS;
}
