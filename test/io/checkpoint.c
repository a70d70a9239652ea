/* A resumed run is the uninterrupted one, and a restore that fails changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "test/harness/files.h"
#include "test/harness/training.h"

#define PATH "run.safetensors"
enum { PARAMETERS = 2, TENSORS = 3 };

/* The table gets indexed slices, the weights are strided, and the total is no parameter. */
typedef struct {
    const char *names[TENSORS];
    tn_tensor *tensors[TENSORS];
    tn_optimizer *optimizer;
    tn_rng rng;
    tn_checkpoint checkpoint;
} Run;

static void begin_run(Run *run, const Recipe *recipe, tn_dtype dtype, int seed) {
    *run = (Run){{"table", "weights", "total"},
                 {sine_wave(dtype, TN_SHAPE(6, 3), seed),
                  tn_transpose(sine_wave(dtype, TN_SHAPE(2, 3), seed)), SCALAR(dtype, seed)},
                 .rng = tn_rng_from_seed((uint64_t)seed)};
    run->optimizer = follow_recipe(recipe, run->tensors, PARAMETERS);
    run->checkpoint = (tn_checkpoint){run->names, run->tensors,      TENSORS,       &run->optimizer,
                                      1,          .rngs = &run->rng, .rng_count = 1};
}

static void train_until(Run *run, int64_t end) {
    for (; run->checkpoint.step < end; run->checkpoint.step++) {
        tn_tensor *ids = tn_slice(tn_random_permutation(&run->rng, 6), 0, 0, 3, 1), *g[PARAMETERS];
        tn_tape *tape = tn_tape_begin(run->tensors, PARAMETERS);
        tn_tensor *y = tn_matmul(tn_embedding(run->tensors[0], ids), run->tensors[1]);
        tn_tensor *loss = tn_mean(tn_square(y), TN_ALL_AXES, 0);
        tn_gradients(tape, loss, g, PARAMETERS);
        tn_tape_end(tape);
        tn_assign_add(run->tensors[2], loss);
        EXPECT_OK(tn_optimizer_step(run->optimizer, g, PARAMETERS));
    }
}

static void expect_same_runs(const Run *a, const Run *b) {
    for (int i = 0; i < TENSORS; i++) EXPECT_SAME(a->tensors[i], b->tensors[i]);
    for (size_t i = 0; i < tn_optimizer_state_count(a->optimizer); i++)
        EXPECT_SAME(tn_optimizer_state(a->optimizer, i), tn_optimizer_state(b->optimizer, i));
    ck_assert_mem_eq(&a->rng, &b->rng, sizeof a->rng);
    ck_assert_int_eq(a->checkpoint.step, b->checkpoint.step);
}

LOOP_TEST(a_resumed_run_is_the_uninterrupted_one, RECIPE_COUNT) {
    enter_scratch_folder();
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        Run whole, resumed;
        begin_run(&whole, &recipes[_i], dtype, 1);
        tn_optimizer_set_factor(whole.optimizer, 1, TN_LEARNING_RATE, 0.5);
        train_until(&whole, 5);
        EXPECT_OK(tn_checkpoint_save(PATH, &whole.checkpoint));
        train_until(&whole, 10);

        begin_run(&resumed, &(Recipe){.make = recipes[_i].make}, dtype, 2);
        train_until(&resumed, 1);
        EXPECT_OK(tn_checkpoint_restore(PATH, &resumed.checkpoint));
        ck_assert_int_eq(resumed.checkpoint.step, 5);
        train_until(&resumed, 10);
        expect_same_runs(&whole, &resumed);
        tn_optimizer_free(whole.optimizer);
        tn_optimizer_free(resumed.optimizer);
    }
}

/* Saves one run, and begins two equal ones that differ from it. */
static void save_and_begin(Run *run, Run *twin) {
    enter_scratch_folder();
    begin_run(run, &recipes[1], TN_F32, 1);
    train_until(run, 3);
    EXPECT_OK(tn_checkpoint_save(PATH, &run->checkpoint));
    tn_optimizer_free(run->optimizer);
    begin_run(run, &recipes[0], TN_F32, 2);
    begin_run(twin, &recipes[0], TN_F32, 2);
}

static void expect_unchanged(Run *run, Run *twin) {
    expect_same_runs(run, twin);
    tn_optimizer_free(run->optimizer);
    tn_optimizer_free(twin->optimizer);
}

TEST(a_run_that_does_not_match_is_left_alone) {
    Run run, twin;
    save_and_begin(&run, &twin);
    tn_checkpoint *c = &run.checkpoint;
    tn_tensor *total = run.tensors[2], *swapped[] = {run.tensors[1], run.tensors[0]};
    run.names[2] = "sum";
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_ARGUMENT, "'sum': not in the file");
    run.names[2] = "total";
    c->count = 2;
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_ARGUMENT, "'total': in the file, but not");
    c->count = 3;
    run.tensors[2] = ONES(TN_F32, 1);
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_SHAPE, "f32 [1], and in the file f32 []");
    run.tensors[2] = SCALAR(TN_F64, 1);
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_DTYPE, "f64 [], and in the file f32 []");
    run.tensors[2] = total;
    c->rngs = (tn_rng[2]){0};
    c->rng_count = 2;
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_SHAPE, "'tenon.rngs'");
    c->rng_count = 1;

    tn_optimizer *others[] = {tn_adam(run.tensors, 2, 1), tn_sgd(run.tensors, 1, 1),
                              tn_sgd(swapped, 2, 1)};
    const char *causes[] = {"is adam, and in the file sgd", "has 1 parameters, and in the file 2",
                            "is 'weights', and in the file 'table'"};
    c->optimizers = others;
    c->optimizer_count = 2;
    REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_ARGUMENT, "2 optimizers, and the file has 1");
    c->optimizer_count = 1;
    for (int i = 0; i < COUNT_OF(others); i++) {
        c->optimizers = &others[i];
        REFUSES(tn_checkpoint_restore(PATH, c), TN_ERROR_ARGUMENT, causes[i]);
        tn_optimizer_free(others[i]);
    }
    expect_unchanged(&run, &twin);
}

TEST(damage_anywhere_is_refused) {
    Run run, twin;
    save_and_begin(&run, &twin);
    size_t bytes = 0;
    char *file = read_file(PATH, &bytes);
    const size_t data = sizeof(uint64_t) + *(uint64_t *)file;
    for (size_t at = 0; at < bytes; at += 3) {
        file[at] ^= 4;
        write_file(PATH, file, bytes);
        file[at] ^= 4;
        ck_assert_msg(tn_checkpoint_restore(PATH, &run.checkpoint), "byte %zu", at);
        if (at >= data) EXPECT_ERROR(TN_ERROR_FORMAT, "CRC-32");
    }
    write_file(PATH, file, bytes - 1);
    REFUSES(tn_checkpoint_restore(PATH, &run.checkpoint), TN_ERROR_FORMAT, "truncated");
    strstr(file + sizeof(uint64_t), "version\\\":2")[10] = '3';
    write_file(PATH, file, bytes);
    REFUSES(tn_checkpoint_restore(PATH, &run.checkpoint), TN_ERROR_FORMAT, "version 3");
    REFUSES(tn_checkpoint_restore("no.safetensors", &run.checkpoint), TN_ERROR_IO, "cannot open");
    free(file);
    expect_unchanged(&run, &twin);
}

TEST(weights_alone_come_from_any_file) {
    Run run, twin;
    save_and_begin(&run, &twin);
    tn_checkpoint weights = {run.names, run.tensors, .count = TENSORS};
    EXPECT_OK(tn_checkpoint_restore(PATH, &weights));
    EXPECT_SAME(run.tensors[1], load_entry(PATH, "weights"));
    ck_assert_int_eq(weights.step, 3);
    EXPECT_OK(tn_save("plain.npz", twin.names, twin.tensors, TENSORS));
    REFUSES(tn_checkpoint_restore("plain.npz", &run.checkpoint), TN_ERROR_FORMAT, "no checkpoint");
    EXPECT_OK(tn_checkpoint_restore("plain.npz", &weights));
    ck_assert_int_eq(weights.step, 0);
    expect_unchanged(&run, &twin);
}

TEST(a_destination_that_cannot_take_its_values_stops_the_rest) {
    enter_scratch_folder();
    const char *names[] = {"a", "b", "c"};
    tn_tensor *x[] = {ONES(TN_F32, 1), ONES(TN_F32, 2), counting(TN_QU8, TN_SHAPE(1))};
    tn_checkpoint c = {names, x, .count = 3};
    EXPECT_OK(tn_checkpoint_save(PATH, &c));
    x[0] = VECTOR(TN_F32, 7);
    x[1] = tn_broadcast_to(ONES(TN_F32, 1), TN_SHAPE(2));
    REFUSES(tn_checkpoint_restore(PATH, &c), TN_ERROR_ARGUMENT, "overlaps itself");
    x[1] = ONES(TN_F32, 2);
    x[2] = tn_from_quantized(TN_QU8, TN_SHAPE(1), "", 0, 1);
    REFUSES(tn_checkpoint_restore(PATH, &c), TN_ERROR_DTYPE, "its range is [0, 1]");
    EXPECT_VALUES(x[0], 7);
}

TEST(saving_refuses_what_could_not_resume) {
    enter_scratch_folder();
    Run run;
    begin_run(&run, &recipes[0], TN_F32, 1);
    REFUSES(tn_checkpoint_save("run.npz", &run.checkpoint), TN_ERROR_ARGUMENT, ".safetensors");
    REFUSES(tn_checkpoint_save(PATH, NULL), TN_ERROR_ARGUMENT, "NULL");
    REFUSES(tn_checkpoint_save(PATH, &(tn_checkpoint){.reserved[3] = &run}), TN_ERROR_ARGUMENT,
            "reserved");
    const char *names[] = {"tenon.step", "table", "\xff", NULL};
    const char *causes[] = {"reserved", "table", "UTF-8", "NULL"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        run.names[2] = names[i];
        REFUSES(tn_checkpoint_save(PATH, &run.checkpoint), TN_ERROR_ARGUMENT, causes[i]);
    }
    run.checkpoint.count = 1;
    REFUSES(tn_checkpoint_save(PATH, &run.checkpoint), TN_ERROR_ARGUMENT,
            "parameter 1 of optimizer 0 is not among the tensors");
    ck_assert_int_eq(count_files("."), 0);
    tn_optimizer_free(run.optimizer);
}

static bool save_and_restore_two_optimizers(void *unused) {
    (void)unused;
    const char *names[] = {"a", "b"};
    tn_tensor *x[] = {ONES(TN_F32, 1), ONES(TN_F32, 1)};
    tn_optimizer *sgd[] = {tn_sgd(x, 1, 1), tn_sgd(x + 1, 1, 1), tn_sgd(x, 1, 2),
                           tn_sgd(x + 1, 1, 2)};
    tn_optimizer_set(sgd[1], TN_MOMENTUM, 0.5);
    tn_checkpoint saved = {names, x, 2, sgd, .optimizer_count = 2}, restored = saved;
    restored.optimizers = sgd + 2;
    const bool ready =
        !tn_error_code() && !tn_checkpoint_save(PATH, &saved) && !tn_assign(x[0], tn_num(2));
    const bool done = ready && !tn_checkpoint_restore(PATH, &restored);
    stop_failing_allocations();
    if (ready) EXPECT_VALUES(x[0], 2 - done);
    for (int i = 2; ready && i < 4; i++)
        ck_assert(tn_optimizer_get(sgd[i], TN_LEARNING_RATE) == 2 - done);
    for (int i = 0; i < 4; i++) tn_optimizer_free(sgd[i]);
    return done;
}

TEST(a_restore_without_memory_changes_nothing) {
    enter_scratch_folder();
    ck_assert_int_gt(fail_each_allocation(save_and_restore_two_optimizers, NULL), 0);
}

/* The sample is the run below, saved after 5 steps, with its own metadata. */
TEST(a_run_of_tenon_0_1_resumes) {
    const char *path = TENON_SAMPLES_DIR "/tenon-0.1-run.safetensors";
    Run whole, resumed;
    begin_run(&whole, &recipes[7], TN_F64, 1);
    train_until(&whole, 10);
    begin_run(&resumed, &recipes[6], TN_F64, 2);
    EXPECT_OK(tn_checkpoint_restore(path, &resumed.checkpoint));
    ck_assert_int_eq(resumed.checkpoint.step, 5);
    train_until(&resumed, 10);
    for (int i = 0; i < TENSORS; i++) {
        tn_tensor *error = tn_subtract(resumed.tensors[i], whole.tensors[i]);
        EXPECT_NEAR(tn_global_norm(&error, 1), 1e-13, 0);
    }
    tn_bundle *bundle = tn_bundle_load(path);
    ck_assert_uint_eq(tn_bundle_metadata_count(bundle), 1);
    ck_assert_str_eq(tn_bundle_metadata(bundle, "model"), "toy");
    tn_bundle_free(bundle);
    tn_optimizer_free(whole.optimizer);
    tn_optimizer_free(resumed.optimizer);
}

/* The samples are the run below in bf16, saved after 5 steps in each layout. Layout 1 has no
 * masters, so they start from the parameters. */
LOOP_TEST(a_run_of_halves_resumes_from_each_layout, 2) {
    const char *path = _i ? TENON_SAMPLES_DIR "/tenon-0.2-halves.safetensors"
                          : TENON_SAMPLES_DIR "/tenon-0.1-halves.safetensors";
    Run run;
    begin_run(&run, &recipes[6], TN_BF16, 2);
    train_until(&run, 1);
    EXPECT_OK(tn_checkpoint_restore(path, &run.checkpoint));
    ck_assert_int_eq(run.checkpoint.step, 5);
    const size_t count = tn_optimizer_state_count(run.optimizer);
    tn_tensor *master = tn_optimizer_state(run.optimizer, count - 1);
    EXPECT_SAME(run.tensors[1], load_entry(path, "weights"));
    EXPECT_SAME(tn_optimizer_state(run.optimizer, count - 3),
                load_entry(path, "tenon.optimizer.0.1.exp_avg_sq"));
    EXPECT_SAME(master, _i ? load_entry(path, "tenon.optimizer.0.1.master")
                           : tn_cast(run.tensors[1], TN_F32));
    train_until(&run, 10);
    tn_optimizer_free(run.optimizer);
}

LOOP_TEST(a_run_resumes_in_another_dtype_if_told_to, 16) {
    enter_scratch_folder();
    const tn_dtype from = (tn_dtype)(TN_F16 + _i / 4), to = (tn_dtype)(TN_F16 + _i % 4);
    Run saved, resumed;
    begin_run(&saved, &recipes[3], from, 1);
    train_until(&saved, 3);
    EXPECT_OK(tn_checkpoint_save(PATH, &saved.checkpoint));
    begin_run(&resumed, &recipes[3], to, 2);
    if (from != to)
        REFUSES(tn_checkpoint_restore(PATH, &resumed.checkpoint), TN_ERROR_DTYPE, "convert_floats");
    EXPECT_OK(tn_checkpoint_restore_with(PATH, &resumed.checkpoint,
                                         (tn_restore_options){.convert_floats = true}));
    EXPECT_SAME(resumed.tensors[1], tn_cast(saved.tensors[1], to));
    train_until(&saved, 6);
    train_until(&resumed, 6);
    tn_tensor *error =
        tn_subtract(tn_cast(resumed.tensors[1], TN_F64), tn_cast(saved.tensors[1], TN_F64));
    EXPECT_NEAR(error, 0x1p-7, 0, 0, 0, 0, 0, 0);
    tn_optimizer_free(saved.optimizer);
    tn_optimizer_free(resumed.optimizer);
}

LOOP_TEST(a_fused_scope_changes_no_checkpoint, 2) {
    enter_scratch_folder();
    const tn_dtype dtype = _i ? TN_BF16 : TN_F32;
    Run saved, resumed;
    begin_run(&saved, &recipes[3], dtype, 1);
    begin_run(&resumed, &recipes[3], dtype, 2);
    tn_tensor *large[] = {ONES(dtype, 40000), ONES(dtype, 40000)};
    saved.tensors[2] = large[0];
    resumed.tensors[2] = large[1];
    const tn_scope scope = tn_scope_begin_fused();
    train_until(&saved, 2);
    EXPECT_OK(tn_checkpoint_save(PATH, &saved.checkpoint));
    train_until(&resumed, 1);
    EXPECT_OK(tn_checkpoint_restore(PATH, &resumed.checkpoint));
    tn_scope_end(scope);
    expect_unchanged(&saved, &resumed);
}
