/* Moves single elements from or to the places that a sort has chosen. */
#include "kernels/simd/vector.h"
#include "kernels/sort/slots.h"

INLINE void move(const picked_slabs *b, size_t plain, size_t picked, bool taking) {
    ((lane *)b->to)[taking ? plain : picked] = ((const lane *)b->from)[taking ? picked : plain];
}

INLINE void pick(picked_slabs b, bool taking) {
    size_t at = 0;
    for (size_t slab = 0; slab < b.slabs; slab++) {
        const size_t corner = slab * b.length * b.inner;
        const size_t end = at + b.kept * b.inner;
        if (b.inner == 1)
            for (; at < end; at++) move(&b, at, corner + (size_t)b.indices[at], taking);
        while (at < end)
            for (size_t i = 0; i < b.inner; i++, at++)
                move(&b, at, corner + (size_t)b.indices[at] * b.inner + i, taking);
    }
}

static void take(const picked_slabs *block) { pick(*block, true); }
static void put(const picked_slabs *block) { pick(*block, false); }

PROVIDE_KERNELS(dtype) {
    sort_slots[dtype].take = take;
    sort_slots[dtype].put = put;
}
