/* Tenon's header and a user's own dlpack.h compile together, in either order. */
#ifdef TENON_FIRST
#include <tenon.h>
#endif

/* How dlpack.h declares the one name that both know. */
#ifdef __cplusplus
extern "C" {
#endif
typedef struct DLManagedTensorVersioned {
    void (*deleter)(struct DLManagedTensorVersioned *self);
} DLManagedTensorVersioned;
#ifdef __cplusplus
}
#endif

#ifndef TENON_FIRST
#include <tenon.h>
#endif

int main(void) {
    DLManagedTensorVersioned *managed = tn_to_dlpack(tn_num(1), TN_READ_ONLY);
    return tn_from_dlpack(managed) == NULL;
}
