#include "kernels/tuning.h"

#include "kernels/kernels.h"
#include "kernels/simd/extensions.h"

#define FLAG(group, name, value) bool name;
#define SIZE(group, name, value, other) size_t name;
#define COUNT(group, name, value, other) int64_t name;
#include "kernels/tuning.def"
#undef COUNT
#undef FLAG
#undef SIZE

void tuning_reset(void) {
#define FLAG(group, name, value) name = (value);
#define SIZE(group, name, value, other) name = (value);
#define COUNT SIZE
#include "kernels/tuning.def"
}
