/* Starting threads and children, and facts about this process. */
#ifndef TEST_HOST_PROCESS_H
#define TEST_HOST_PROCESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

typedef bool Job(void *context);

/* Threads that each repeat a job. */
typedef struct {
    Job *job;
    void *context;
    int count;
    pthread_t threads[8];
    atomic_bool stopping, failed;
} Crowd;

void start_crowd(Crowd *crowd, int count, Job *job, void *context);

/* Waits until each thread has done the job at least once. Returns whether it always succeeded. */
bool stop_crowd(Crowd *crowd);

/* Forks a child that does the job, or is ended by an alarm if it hangs. */
pid_t start_child(Job *job, void *context);
bool child_succeeded(pid_t child);

/* A field of /proc/self/status, such as "Threads", or "VmRSS" in KiB. */
long process_status(const char *field);

#endif
