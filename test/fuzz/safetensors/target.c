/* Any bytes, as a .safetensors file, as a checkpoint and as an index of shards. */
#include <stdlib.h>
#include <string.h>

#include "test/fuzz/fuzz.h"

/* The run is like that of the sample checkpoint. A lenient restore takes fewer tensors, of another
 * dtype. A restore that fails must leave the run as it was. */
static void restore_run(const char *path, bool is_lenient) {
    const tn_scope scope = tn_scope_begin();
    const tn_dtype type = is_lenient ? TN_F16 : TN_F64;
    tn_tensor *tensors[] = {tn_zeros(type, TN_SHAPE(6, 3)), tn_zeros(type, TN_SHAPE(3, 2)),
                            tn_zeros(type, TN_SCALAR)};
    tn_optimizer *optimizer = tn_adamw(tensors, 2, 0.5);
    tn_rng rng = tn_rng_from_seed(7);
    tn_checkpoint run = {.names = (const char *[]){"table", "weights", "total"},
                         .tensors = tensors,
                         .count = COUNT_OF(tensors) - is_lenient,
                         .optimizers = &optimizer,
                         .optimizer_count = 1,
                         .rngs = &rng,
                         .rng_count = 1,
                         .step = -1};
    const tn_restore_options options = {.skip_extra = is_lenient, .convert_floats = is_lenient};
    const bool failed = tn_checkpoint_restore_with(path, &run, options) != TN_OK;
    check_outcome("checkpoint_restore_with", failed);
    if (failed) {
        REQUIRE(run.step == -1 && rng.seed == 7 &&
                tn_optimizer_get(optimizer, TN_LEARNING_RATE) == 0.5);
        REQUIRE(tn_item(tn_global_norm(tensors, COUNT_OF(tensors))) == 0);
    }
    tn_optimizer_free(optimizer);
    tn_scope_end(scope);
}

static void read_every_way(const char *path) {
    read_bundle(path);
    restore_run(path, false);
    restore_run(path, true);
}

/* The shards that the sample index names, in the working folder. */
static void save_shards(void) {
    static bool are_saved;
    if (are_saved) return;
    const tn_scope scope = tn_scope_begin();
    tn_tensor *tensors[] = {tn_ones(TN_F64, TN_SHAPE(6, 3)), tn_ones(TN_F64, TN_SHAPE(3, 2)),
                            tn_pack(tn_ones(TN_F32, TN_SHAPE(40, 3)), TN_PACK_4_BITS)};
    REQUIRE(!tn_save("one.safetensors", (const char *[]){"table"}, tensors, 1));
    REQUIRE(!tn_save("two.safetensors", (const char *[]){"weights", "packed"}, tensors + 1, 2));
    tn_scope_end(scope);
    are_saved = true;
}

/* Most changes to the header leave its length wrong, so the input is tried again with that length
 * mended. The header is taken to end at the last closing brace. */
void try_input(const uint8_t *data, size_t size) {
    try_file(".safetensors", data, size, read_every_way);
    save_shards();
    try_file(".json", data, size, read_every_way);

    uint64_t length = 0;
    const uint8_t *brace = size > sizeof length ? memrchr(data, '}', size) : NULL;
    if (!brace || brace < data + sizeof length) return;
    length = (uint64_t)(brace + 1 - data) - sizeof length;
    if (memcmp(data, &length, sizeof length) == 0) return;
    uint8_t *mended = malloc(size);
    REQUIRE(mended);
    memcpy(mended, data, size);
    memcpy(mended, &length, sizeof length);
    try_file(".safetensors", mended, size, read_every_way);
    free(mended);
}
