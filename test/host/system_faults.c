/* The system refuses memory or threads: to this library, and to libzip, YAJL and libc under it.
 */
#include <limits.h>
#include <stdio.h>

#include "model.h"
#include "starvation.h"
#include "test/harness/files.h"

enum { ENTRIES = 3 };

static const char *const paths[] = {"x.npy", "x.npz", "x.safetensors"};
static const char *const names[ENTRIES] = {"x", "encoder/a_name_that_outgrows_a_buffer", "größe"};
static const char *const key = "note";
static const char *const note =
    "a value that is long enough to make a parser's buffer grow twice more";

typedef struct {
    const char *path;
    size_t count;
    bool has_note, note_is_right;
    tn_tensor *saved[ENTRIES], *loaded[ENTRIES];
} File;

/* A strided entry that is too large to be read at once, a quantized one and an empty one. */
static File describe_file(int format) {
    enter_scratch_folder();
    const bool is_safetensors = format == 2;
    return (File){.path = paths[format],
                  .count = format == 0 ? 1 : ENTRIES,
                  .has_note = is_safetensors,
                  .saved = {tn_transpose(counting(TN_F32, TN_SHAPE(130, 130))),
                            counting(is_safetensors ? TN_QU8 : TN_U8, TN_SHAPE(2, 5)),
                            tn_zeros(TN_I64, TN_SHAPE(0))}};
}

static bool save(void *context) {
    const File *file = context;
    return tn_save_with_metadata(file->path, names, file->saved, file->count, &key, &note,
                                 file->has_note) == TN_OK;
}

static bool load(void *context) {
    File *file = context;
    tn_bundle *bundle = tn_bundle_load(file->path);
    for (size_t i = 0; i < file->count && !tn_error_code(); i++)
        file->loaded[i] = tn_bundle_get(bundle, names[i]);
    const char *found = tn_bundle_metadata(bundle, key);
    file->note_is_right = file->has_note ? found && strcmp(found, note) == 0 : !found;
    tn_bundle_free(bundle);
    return !tn_error_code();
}

static void verify_load(bool succeeded, void *context) {
    const File *file = context;
    if (!succeeded) return;
    ck_assert(file->note_is_right);
    for (size_t i = 0; i < file->count; i++) {
        tn_tensor *all_equal = tn_all(tn_equal(file->loaded[i], file->saved[i]), TN_ALL_AXES, 0);
        ck_assert_msg(tn_item(all_equal) == 1, "%s differs: %s", names[i], tn_error_message());
    }
}

/* The file is the new one or the old one, and nothing lies beside it. */
static void verify_save(bool succeeded, void *context) {
    const File *file = context;
    ck_assert_int_eq(count_files("."), 1);
    if (succeeded) {
        ck_assert_msg(load(context), "%s", tn_error_message());
        verify_load(true, context);
        write_file(file->path, "old", 3);
    }
    size_t bytes;
    char *text = read_file(file->path, &bytes);
    ck_assert_str_eq(text, "old");
    free(text);
}

LOOP_TEST(saving_survives_each_failed_malloc, COUNT_OF(paths)) {
    File file = describe_file(_i);
    ck_assert_int_gt(fail_each_malloc(save, verify_save, &file), 4);
}

LOOP_TEST(loading_survives_each_failed_malloc, COUNT_OF(paths)) {
    File file = describe_file(_i);
    ck_assert(save(&file));
    ck_assert_int_gt(fail_each_malloc(load, verify_load, &file), 4);
}

TEST(an_index_of_shards_survives_each_failed_malloc) {
    File file = describe_file(2);
    ck_assert(save(&file));
    FILE *index = fopen("index.json", "w");
    (void)fprintf(index, "{\"metadata\": {\"%s\": \"%s\"}, \"weight_map\": {", key, note);
    for (int i = 0; i < ENTRIES; i++)
        (void)fprintf(index, "\"%s\": \"\\u0078.safetensors\"%s", names[i],
                      i + 1 < ENTRIES ? "," : "}}");
    ck_assert_int_eq(fclose(index), 0);
    file.path = "index.json";
    ck_assert_int_gt(fail_each_malloc(load, verify_load, &file), 4);
}

static bool name_is_right;

static bool list_only_entry(void *name) {
    tn_bundle *bundle = tn_bundle_load(paths[2]);
    name_is_right = bundle && strcmp(tn_bundle_name(bundle, 0), name) == 0;
    tn_bundle_free(bundle);
    return bundle;
}

static void verify_name(bool succeeded, void *name) {
    ck_assert_msg(name_is_right == succeeded, "'%s' was misread", (char *)name);
}

/* The parser's buffer for a string with escapes starts at 2 KiB, and doubles. */
LOOP_TEST(a_token_of_any_length_survives_each_failed_malloc, 5) {
    File file = describe_file(2);
    char name[5000] = "";
    memset(name, '\n', (size_t[]){0, 1, 2047, 2048, 4999}[_i]);
    EXPECT_OK(tn_save(file.path, (const char *[]){name}, file.saved + 2, 1));
    ck_assert_int_gt(fail_each_malloc(list_only_entry, verify_name, name), 4);
}

static bool load_deflated(void *loaded) {
    *(tn_tensor **)loaded = load_entry(TENON_SAMPLES_DIR "/numpy-streamed.npz", "dense/weights");
    return *(tn_tensor **)loaded;
}

static void verify_deflated(bool succeeded, void *loaded) {
    const float expected[] = {-1, -0.5f, 0, 0.5f, 1, 1.5f};
    if (succeeded) ck_assert_mem_eq(tn_data(*(tn_tensor **)loaded), expected, sizeof expected);
}

TEST(inflating_survives_each_failed_malloc) {
    tn_tensor *loaded;
    ck_assert_int_gt(fail_each_malloc(load_deflated, verify_deflated, &loaded), 4);
}

/* A run of one parameter, which has taken as many steps as its count says. */
typedef struct {
    tn_tensor *weights;
    tn_optimizer *adam;
    tn_rng rng;
    tn_checkpoint checkpoint;
} Resumable;

static void take_step(Resumable *run) {
    tn_tensor *gradient = tn_random_normal(&run->rng, TN_F32, TN_SHAPE(3), 0, 1);
    EXPECT_OK(tn_optimizer_step(run->adam, &gradient, 1));
    run->checkpoint.step++;
}

static void begin_run(Resumable *run, int64_t steps) {
    run->weights = ONES(TN_F32, 3);
    run->adam = tn_adam(&run->weights, 1, 0.1);
    run->rng = tn_rng_from_seed(1);
    run->checkpoint = (tn_checkpoint){.names = names + 1,
                                      .tensors = &run->weights,
                                      .count = 1,
                                      .optimizers = &run->adam,
                                      .optimizer_count = 1,
                                      .rngs = &run->rng,
                                      .rng_count = 1};
    while (run->checkpoint.step < steps) take_step(run);
}

/* It saves a run of one step, and restores that into a run of more. */
static bool save_and_restore(void *context) {
    Resumable *runs = context;
    return !tn_checkpoint_save(paths[2], &runs[0].checkpoint) &&
           !tn_checkpoint_restore(paths[2], &runs[1].checkpoint);
}

/* One more step shows whether all of the state is that of the count. */
static void verify_run(bool succeeded, void *context) {
    Resumable *run = (Resumable *)context + 1, undisturbed;
    ck_assert_int_eq(run->checkpoint.step, succeeded ? 1 : 2);
    take_step(run);
    begin_run(&undisturbed, run->checkpoint.step);
    ck_assert_uint_eq(hash_of(run->weights), hash_of(undisturbed.weights));
    tn_optimizer_free(undisturbed.adam);
    if (!succeeded) EXPECT_OK(tn_checkpoint_restore("kept.safetensors", &run->checkpoint));
}

TEST(a_checkpoint_is_all_or_nothing_at_each_failed_malloc) {
    enter_scratch_folder();
    Resumable runs[2];
    for (int i = 0; i < 2; i++) begin_run(&runs[i], 1 + i);
    EXPECT_OK(tn_checkpoint_save("kept.safetensors", &runs[1].checkpoint));
    ck_assert_int_gt(fail_each_malloc(save_and_restore, verify_run, runs), 100);
    for (int i = 0; i < 2; i++) tn_optimizer_free(runs[i].adam);
}

typedef struct {
    Model model;
    uint64_t expected, found;
} Run;

/* With the default thread count, which is read from files. */
static bool train(void *context) {
    Run *run = context;
    tn_set_threads(0);
    const bool has_threads = tn_threads() > 0;
    tn_set_threads(1);
    run->found = hash_after_training(&run->model, 1);
    return has_threads && run->found;
}

static void verify_training(bool succeeded, void *context) {
    const Run *run = context;
    if (succeeded) ck_assert_uint_eq(run->found, run->expected);
}

TEST(training_survives_each_failed_malloc) {
    Run run = {.model = new_model(1)};
    run.expected = hash_after_training(&run.model, 1);
    ck_assert_int_gt(fail_each_malloc(train, verify_training, &run), 50);
}

typedef struct {
    tn_tensor *x;
    char text[4096];
} Report;

static bool print_and_profile(void *context) {
    Report *report = context;
    FILE *stream = fmemopen(report->text, sizeof report->text, "w");
    if (!stream) return tn_set_error(TN_ERROR_MEMORY, "fmemopen") == TN_OK;
    (void)setvbuf(stream, NULL, _IONBF, 0);
    if (tn_profile_start(8) == TN_OK) {
        tn_fprint(stream, tn_negate(report->x));
        tn_profile *profile = tn_profile_stop();
        tn_profile_fprint(stream, profile);
        tn_profile_write_trace(stream, profile);
        tn_profile_free(profile);
    }
    (void)fclose(stream);
    return !tn_error_code();
}

static void verify_report(bool succeeded, void *context) {
    const Report *report = context;
    if (!succeeded) return;
    ck_assert(strstr(report->text, "[-0.1  2.5]\nop ") && strstr(report->text, "\"negate\""));
}

TEST(printing_and_profiling_survive_each_failed_malloc) {
    Report report = {.x = VECTOR(TN_F64, 0.1, -2.5)};
    ck_assert_int_gt(fail_each_malloc(print_and_profile, verify_report, &report), 2);
}

LOOP_TEST(work_goes_on_with_the_threads_that_start, 3) {
    const Model model = new_model(32);
    const uint64_t alone = hash_after_training(&model, 2);
    tn_set_threads(4);
    allow_threads(_i);
    ck_assert_uint_eq(hash_after_training(&model, 2), alone);
    if (_i == 0) ck_assert(large_product_is_right());
    ck_assert_int_eq(process_status("Threads"), 1 + _i);
    allow_threads(INT_MAX);
    ck_assert_uint_eq(hash_after_training(&model, 2), alone);
    ck_assert_int_eq(process_status("Threads"), 4);
}
