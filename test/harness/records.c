/* Turns records into Check's loop tests, and holds the set of them to the public headers. */
#include <glob.h>

#include "internal.h"

enum { MAX_FUNCTIONS = 1024, MAX_LINE = 256 };

static const Record *records[MAX_FUNCTIONS];
static const char *covered[MAX_FUNCTIONS];
static int record_count, covered_count;

static void values(int i) { test_values(records[i]); }
static void special_values(int i) { test_special_values(records[i]); }
static void float_modes(int i) { test_float_modes(records[i]); }
static void fused(int i) { test_fused(records[i]); }
static void threads(int i) { test_threads(records[i]); }
static void gradients(int i) { test_gradients(records[i]); }
static void refusals(int i) { test_refusals(records[i]); }
static void allocation_failures(int i) { test_allocation_failures(records[i]); }

static bool has_reference(const Record *record) {
    return record->reference || has_scalar_reference(record);
}

static bool takes_floats(const Record *record) {
    return record->dtypes & INEXACTS && has_reference(record);
}

static bool is_scalar_map(const Record *record) {
    return is_elementwise(record) && has_reference(record);
}

#define ASPECT(function)                                                                           \
    { #function, function, __FILE__, __LINE__ }

static const struct {
    TTest test;
    bool (*applies)(const Record *record);
} aspects[] = {
    {ASPECT(values), has_reference},      {ASPECT(special_values), is_scalar_map},
    {ASPECT(threads), has_reference},     {ASPECT(gradients), takes_floats},
    {ASPECT(refusals), has_reference},    {ASPECT(allocation_failures), has_reference},
    {ASPECT(float_modes), has_reference}, {ASPECT(fused), has_reference},
};

void enrol_records(const char *file, const Record *table, int count) {
    for (const Record *record = table; record < table + count; record++) {
        if (record_count == MAX_FUNCTIONS) harness_limit("MAX_FUNCTIONS");
        for (int i = 0; i < COUNT_OF(aspects); i++)
            if (aspects[i].applies(record))
                enrol_test(file, record->name, &aspects[i].test, record_count, record_count + 1);
        records[record_count++] = record;
    }
}

void enrol_covered(const char *function) {
    if (covered_count == MAX_FUNCTIONS) harness_limit("MAX_FUNCTIONS");
    covered[covered_count++] = function;
}

static bool is_tested(const char *name) {
    for (int i = 0; i < record_count; i++)
        if (strcmp(records[i]->name, name) == 0) return true;
    for (int i = 0; i < covered_count; i++)
        if (strcmp(covered[i], name) == 0) return true;
    return false;
}

/* Appends the header's untested functions to `missing`, and returns how many it declares. */
static int scan_header(const char *path, FILE *missing) {
    FILE *header = fopen(path, "r");
    if (!header) FAIL("cannot read %s", path);
    int declared = 0;
    char line[MAX_LINE], name[MAX_LINE], next;
    while (fgets(line, sizeof line, header)) {
        if (sscanf(line, "tn_tensor *tn_%255[a-z0-9_]%c", name, &next) != 2 || next != '(')
            continue;
        declared++;
        if (!is_tested(name)) fprintf(missing, " tn_%s", name);
    }
    (void)fclose(header);
    return declared;
}

TEST(every_op_is_tested) {
    glob_t headers;
    /* The directory may be the one that holds tenon.h, or tenon/ itself. */
    ck_assert_int_eq(glob(TENON_INCLUDE_DIR "{,/tenon}/*.h", GLOB_BRACE, NULL, &headers), 0);
    char names[1500] = "";
    FILE *missing = fmemopen(names, sizeof names - 1, "w");
    int declared = 0;
    for (size_t i = 0; i < headers.gl_pathc; i++)
        declared += scan_header(headers.gl_pathv[i], missing);
    (void)fclose(missing);
    globfree(&headers);
    ck_assert_int_gt(declared, 0);
    ck_assert_msg(!names[0], "neither a record nor COVERS for:%s", names);
}

TEST(every_record_is_complete) {
    for (int i = 0; i < record_count; i++) {
        const Record *record = records[i];
        if (!record->dtypes) FAIL("%s accepts no dtype", record->name);
        if (!has_reference(record)) FAIL("%s has no reference", record->name);
        if (record->gradient == GRADIENT_UNSTATED) FAIL("%s states no gradient", record->name);
        /* Any tensor operand brings the automatic refusals. */
        if (begin_trial(record, main_dtype(record), TINY, 0)->count == 0 && !record->refusals)
            FAIL("%s has no refusals", record->name);
        end_trial();
    }
}
