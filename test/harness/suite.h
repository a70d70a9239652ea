/* Tests enrol themselves before main, in the suite that is named after their file. */
#ifndef TEST_SUITE_H
#define TEST_SUITE_H

#include <check.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define BEFORE_MAIN __attribute__((constructor)) static void

/* Defines a test that runs once for each `_i` in [0, count). It starts on one thread inside a
 * scope, and fails if it leaves an error pending or tensor storage alive after that scope. */
#define LOOP_TEST(name, count)                                                                     \
    static void name(int _i);                                                                      \
    static const TTest name##_test = {#name, name, __FILE__, __LINE__};                            \
    BEFORE_MAIN name##_enrolment(void) { enrol_test(__FILE__, #name, &name##_test, 0, count); }    \
    static void name(__attribute__((unused)) int _i)

#define TEST(name) LOOP_TEST(name, 1)

/* Tells the completeness test that this file tests tn_<function> by hand, in place of a record. */
#define COVERS(function)                                                                           \
    BEFORE_MAIN cover_##function(void) { enrol_covered(#function); }

void enrol_test(const char *file, const char *case_name, const TTest *test, int first, int end);
void enrol_covered(const char *function);

/* A runner that owns every enrolled test. */
SRunner *enrolled_tests(void);

#endif
