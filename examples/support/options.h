/* The command line, read by a table. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stdbool.h>

/* One of `number`, `real`, `text` and `flag` points at a variable, which holds the default. */
typedef struct {
    const char *name;  /* "--epochs" */
    const char *value; /* what the usage line calls the value, such as "N"; NULL for a flag */
    const char *help;
    int *number;
    int low, high; /* the range of the number or the real, with both ends */
    const char **text;
    bool required; /* for a text without a default */
    bool *flag;
    double *real;
} option;

/* Sets the variables of `options`, a list that ends in {0}, from main's arguments. Exits with
 * status 0 after --help, which prints `summary` and the list, and with status 2 after a bad
 * argument. */
void options_parse(int argc, char **argv, const char *program, const char *summary,
                   const option *options);

#endif
