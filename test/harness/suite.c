/* Sorts enrolled tests into Check's suites and cases, and wraps each in the common fixture. */
#include "internal.h"

enum { MAX_SUITES = 256, MAX_NAME = 48, TIMEOUT_SECONDS = 120 };

typedef struct {
    char name[MAX_NAME];
    Suite *suite;
    const char *last_case_name;
    TCase *last_case;
} NamedSuite;

static NamedSuite suites[MAX_SUITES];
static int suite_count;
static tn_scope test_scope;

static void set_up(void) {
    tn_error_clear();
    tn_set_threads(1);
    test_scope = tn_scope_begin();
}

static void tear_down(void) {
    ck_assert_msg(tn_error_code() == TN_OK, "an error is pending: %s", tn_error_message());
    tn_scope_end(test_scope);
    ck_assert_msg(tn_live_bytes() == 0, "%zu bytes are still alive", tn_live_bytes());
    host_free_since(NULL);
    tn_set_isa(NULL);
}

static NamedSuite *suite_of_file(const char *file) {
    const char *slash = strrchr(file, '/'), *base = slash ? slash + 1 : file;
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(base, "."), base);
    for (int i = 0; i < suite_count; i++)
        if (strcmp(suites[i].name, name) == 0) return &suites[i];

    if (suite_count == MAX_SUITES) harness_limit("MAX_SUITES");
    NamedSuite *added = &suites[suite_count++];
    strcpy(added->name, name);
    added->suite = suite_create(added->name);
    return added;
}

void harness_limit(const char *name) {
    fprintf(stderr, "the test harness needs a larger %s\n", name);
    exit(EXIT_FAILURE);
}

/* With TENON_TEST_HALF set to 0 or 1, a process takes about half of the tests, so that two can
 * share them.
 */
static bool is_for_other_half(const char *file, const char *case_name, const TTest *test) {
    const char *half = getenv("TENON_TEST_HALF");
    unsigned hash = 0;
    for (const char *const *text = (const char *[]){file, case_name, test->name, NULL}; *text;
         text++)
        for (const char *letter = *text; *letter; letter++)
            hash = hash * 31 + (unsigned char)*letter;
    return half && (hash >> 4) % 2 != (*half == '1');
}

/* TENON_TEST_SKIP holds names of tests, with a space on each side of each. */
static bool is_skipped(const TTest *test) {
    const char *names = getenv("TENON_TEST_SKIP");
    char word[256];
    (void)snprintf(word, sizeof word, " %s ", test->name);
    return names && strstr(names, word);
}

void enrol_test(const char *file, const char *case_name, const TTest *test, int first, int end) {
    if (is_for_other_half(file, case_name, test) || is_skipped(test)) return;
    NamedSuite *home = suite_of_file(file);
    if (!home->last_case || strcmp(home->last_case_name, case_name) != 0) {
        home->last_case_name = case_name;
        home->last_case = tcase_create(case_name);
        tcase_add_checked_fixture(home->last_case, set_up, tear_down);
        tcase_set_timeout(home->last_case, TIMEOUT_SECONDS);
        suite_add_tcase(home->suite, home->last_case);
    }
    tcase_add_loop_test(home->last_case, test, first, end);
}

SRunner *enrolled_tests(void) {
    SRunner *runner = srunner_create(NULL);
    for (int i = 0; i < suite_count; i++) srunner_add_suite(runner, suites[i].suite);
    return runner;
}
