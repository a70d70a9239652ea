/* Runs the enrolled tests, or those that CK_RUN_SUITE and CK_RUN_CASE select. */
#include <stdio.h>
#include <stdlib.h>

#include "test/harness/suite.h"

int main(void) {
    SRunner *runner = enrolled_tests();
    srunner_run_all(runner, CK_SILENT);

    int failed = srunner_ntests_failed(runner), passed = srunner_ntests_run(runner) - failed;
    TestResult **failures = srunner_failures(runner);
    for (int i = 0; i < failed; i++)
        printf("%s:%d: %s: %s\n", tr_lfile(failures[i]), tr_lno(failures[i]),
               tr_tcname(failures[i]), tr_msg(failures[i]));
    free(failures);
    srunner_free(runner);

    if (passed + failed == 0) puts("no test matches the selection");
    printf("%d passed, %d failed\n", passed, failed);
    return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
