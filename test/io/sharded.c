/* Hugging Face checkpoints in several files, opened by their index. */
#include <sys/stat.h>
#include <unistd.h>

#include "test/harness/files.h"

#define INDEX "model/model.safetensors.index.json"
#define MAP(entries) "{'metadata':{'total_size':24,'nested':{}},'weight_map':{" entries "}}\r\n"
#define ALL_THREE "'a':'1.safetensors','c':'2.safetensors','b':'1.safetensors'"

/* In `text`, ' stands for a quote. */
static void write_index(const char *text) {
    char *json = strdup(text);
    for (char *quote; (quote = strchr(json, '\''));) *quote = '"';
    write_file(INDEX, json, strlen(json));
    free(json);
}

/* As in Hugging Face's cache, the second shard is a link to elsewhere. */
static void make_model(const char *index) {
    enter_scratch_folder();
    ck_assert(mkdir("model", 0700) == 0 &&
              symlink("../blob.safetensors", "model/2.safetensors") == 0);
    EXPECT_OK(tn_save("model/1.safetensors", (const char *[]){"b", "a"},
                      (tn_tensor *[]){SCALAR(TN_F32, 2), SCALAR(TN_F32, 1)}, 2));
    tn_tensor *large = counting(TN_BF16, TN_SHAPE(40000));
    EXPECT_OK(tn_save("blob.safetensors", (const char *[]){"c"}, &large, 1));
    write_index(index);
}

LOOP_TEST(an_index_opens_all_its_shards, 2) {
    make_model(_i ? "\xef\xbb\xbf" MAP(ALL_THREE) : MAP(ALL_THREE));
    tn_bundle *bundle = tn_bundle_load(INDEX);
    ck_assert_uint_eq(tn_bundle_count(bundle), 3);
    ck_assert_str_eq(tn_bundle_name(bundle, 1), "c");
    ck_assert_uint_eq(tn_bundle_metadata_count(bundle), 1);
    ck_assert_str_eq(tn_bundle_metadata(bundle, "total_size"), "24");
    EXPECT_VALUES(tn_bundle_get(bundle, "a"), 1);
    EXPECT_VALUES(tn_bundle_get(bundle, "b"), 2);
    const size_t before = tn_live_bytes();
    tn_tensor *mapped = tn_bundle_map(bundle, "c");
    ck_assert_uint_eq(tn_live_bytes(), before);
    EXPECT_SAME(tn_copy(mapped), counting(TN_BF16, TN_SHAPE(40000)));
    ck_assert_int_eq(truncate("blob.safetensors", 100), 0);
    REFUSES(tn_bundle_get(bundle, "c"), TN_ERROR_FORMAT, "model/2.safetensors: entry 'c'");
    tn_bundle_free(bundle);
}

TEST(a_restore_reads_across_shards) {
    make_model(MAP(ALL_THREE));
    ck_assert_int_eq(chdir("model"), 0);
    tn_tensor *x[] = {ONES(TN_F32, 40000), SCALAR(TN_F32, 0)};
    EXPECT_OK(tn_checkpoint_restore_with(
        "model.safetensors.index.json", &(tn_checkpoint){(const char *[]){"c", "b"}, x, .count = 2},
        (tn_restore_options){.skip_extra = true, .convert_floats = true}));
    EXPECT_SAME(x[0], counting(TN_F32, TN_SHAPE(40000)));
    EXPECT_VALUES(x[1], 2);
}

TEST(a_bad_index_is_refused_with_the_cause) {
    make_model("");
    const char *cases[][2] = {
        {MAP("'c':'../blob.safetensors'"), "outside the index's folder"},
        {MAP("'c':'./../blob.safetensors'"), "outside the index's folder"},
        {MAP("'c':'/model/1.safetensors'"), "outside the index's folder"},
        {MAP("'c':'pytorch_model-00001-of-00002.bin'"), "is no .safetensors file"},
        {MAP("'c':'model.safetensors.index.json'"), "is no .safetensors file"},
        {MAP("'c':1"), "no string"},
        {MAP("'c':'1.safetensors'"), "'c': its shard '1.safetensors' does not hold it"},
        {MAP(ALL_THREE ",'a':'1.safetensors'"), "'a' is repeated"},
        {"{'hidden_size':576}", "lacks a weight_map"},
        {"{'weight_map':{", "damaged at its byte"},
    };
    const int open_files = count_files("/proc/self/fd");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_index(cases[i][0]);
        REFUSES(tn_bundle_load(INDEX), TN_ERROR_FORMAT, cases[i][1]);
    }
    write_index(MAP(ALL_THREE ",'d':'3.safetensors'"));
    REFUSES(tn_bundle_load(INDEX), TN_ERROR_IO, "model/3.safetensors: cannot open");
    ck_assert_int_eq(count_files("/proc/self/fd"), open_files);
    REFUSES(tn_save(INDEX, NULL, NULL, 0), TN_ERROR_ARGUMENT, "extension");
}
