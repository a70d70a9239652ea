/* A call must use under 128 KiB of stack. The stack past that limit is filled with a pattern before
 * the call, and must hold it afterwards. Frames are larger in a build that is instrumented or less
 * optimized, so the Makefile sets CHECKS_STACK only for its default flags. */
#include "internal.h"

enum { LIMIT_BYTES = 128 << 10, PAINTED_BYTES = 96 << 10, PAINT = 0xa5 };

static uintptr_t deepest;

__attribute__((noinline)) void paint_stack(void) {
    if (!CHECKS_STACK) return;
    unsigned char area[PAINTED_BYTES + LIMIT_BYTES];
    memset(area, PAINT, PAINTED_BYTES);
    __asm__ volatile("" : "=r"(deepest) : "0"(area) : "memory"); /* keeps the stores */
}

void verify_stack(void) {
    if (!CHECKS_STACK) return;
    const unsigned char *area = (void *)deepest; /* NOLINT(performance-no-int-to-ptr) */
    if (*area == PAINT && memcmp(area, area + 1, PAINTED_BYTES - 1) == 0) return;
    size_t intact = 0;
    while (area[intact] == PAINT) intact++;
    FAIL("a call used %zu bytes of stack", PAINTED_BYTES + LIMIT_BYTES - intact);
}
