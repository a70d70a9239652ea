/* All that libtenon asks of Linux and glibc beyond POSIX. A port starts here. */
#ifndef RUNTIME_BASE_SYSTEM_H
#define RUNTIME_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the process is known to have no other thread. */
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
static inline bool is_only_thread(void) { return __libc_single_threaded; }
#else
static inline bool is_only_thread(void) { return false; }
#endif

/* AT_HWCAP: the optional instructions that the processor has. */
unsigned long hardware_capabilities(void);

enum { HUGE_PAGE = 2 << 20 };

/* Advice, for memory that starts on a huge page. */
void prefer_huge_pages(void *memory, size_t bytes);

/* Hands back the whole pages of this range, which stays valid and loses its contents. The caller
 * owns the huge pages around it. */
void discard_pages(void *memory, size_t bytes);

/* Whether a cap on the process, or strict accounting of the machine's memory, may refuse a mapping.
 */
bool mappings_may_fail(void);

/* The cores that this process may keep busy, by its affinity mask and its quota; or INT_MAX. */
int usable_cores(void);

/* The core that this thread runs on, or -1. */
int current_core(void);

/* Moves this thread to another core of its affinity mask, if that has at least `cores`. */
void leave_core(int cores);

/* The tightest quota of this process's cgroups and those above them, in whole cores; or INT_MAX.
 * /proc and /sys are looked for under `root`, which is "" except in tests. */
int cgroup_cores(const char *root);

#endif
