/* Valid as C11 and as C++11. Saves [1, 2, 3] in each file named, and prints what it reads back. */
#include <tenon.h>

/* A host may use any name that the library uses inside. */
int report(void);
int report(void) { return 0; }

int main(int argc, char **argv) {
    const int32_t values[] = {1, 2, 3};
    const char *name = "x";
    tn_scope scope = tn_scope_begin();
    tn_tensor *x = tn_from_data(TN_I32, TN_SHAPE(3), values);
    for (int i = 1; i < argc; i++) {
        tn_save(argv[i], &name, &x, 1);
        tn_bundle *bundle = tn_bundle_load(argv[i]);
        tn_print(tn_bundle_get(bundle, name));
        tn_bundle_free(bundle);
    }
    tn_scope_end(scope);
    return tn_error_code() == TN_OK ? report() : 1;
}
