#include "options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, HELP_COLUMN = 21 };

typedef struct {
    const char *program;
    const option *options;
} command;

static int print_name(FILE *stream, const option *o) {
    return o->flag ? fprintf(stream, "%s", o->name) : fprintf(stream, "%s %s", o->name, o->value);
}

static void print_usage(FILE *stream, command c) {
    fprintf(stream, "usage: %s ", c.program);
    for (const option *o = c.options; o->name; o++) {
        fputs(o->required ? "" : "[", stream);
        print_name(stream, o);
        fputs(o->required ? " " : "] ", stream);
    }
    fputs("[--help]\n", stream);
}

static _Noreturn void exit_with_help(command c, const char *summary) {
    print_usage(stdout, c);
    printf("\n%s\n\n", summary);
    for (const option *o = c.options; o->name; o++) {
        int column = printf("  ");
        column += print_name(stdout, o);
        printf("%*s%s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", o->help);
        if (o->number) printf(", %d to %d (default %d)", o->low, o->high, *o->number);
        if (o->real) printf(", %d to %d (default %g)", o->low, o->high, *o->real);
        if (o->text && *o->text) printf(" (default %s)", *o->text);
        putchar('\n');
    }
    exit(EXIT_SUCCESS);
}

static _Noreturn void __attribute__((format(printf, 2, 3)))
refuse(command c, const char *problem, ...) {
    va_list arguments;
    va_start(arguments, problem);
    fprintf(stderr, "%s: ", c.program);
    vfprintf(stderr, problem, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    print_usage(stderr, c);
    exit(EXIT_USAGE);
}

static const option *find_option(command c, const char *name) {
    for (const option *o = c.options; o->name; o++)
        if (strcmp(o->name, name) == 0) return o;
    refuse(c, "unknown argument '%s'", name);
}

static void set_value(command c, const option *o, const char *value) {
    if (!value || *value == '\0') refuse(c, "no value for '%s'", o->name);
    if (o->text) {
        *o->text = value;
        return;
    }
    char *end;
    if (o->real) {
        *o->real = strtod(value, &end);
        if (*end == '\0' && *o->real >= o->low && *o->real <= o->high) return;
        refuse(c, "%s takes a number from %d to %d, not '%s'", o->name, o->low, o->high, value);
    }
    long long number = strtoll(value, &end, 10);
    if (*end != '\0' || number < o->low || number > o->high)
        refuse(c, "%s takes a whole number from %d to %d, not '%s'", o->name, o->low, o->high,
               value);
    *o->number = (int)number;
}

void options_parse(int argc, char **argv, const char *program, const char *summary,
                   const option *options) {
    command c = {program, options};
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--help") == 0) exit_with_help(c, summary);

    for (int i = 1; i < argc; i++) {
        const option *o = find_option(c, argv[i]);
        if (o->flag)
            *o->flag = true;
        else
            set_value(c, o, argv[++i]);
    }
    for (const option *o = options; o->name; o++)
        if (o->required && !*o->text) refuse(c, "'%s' is required", o->name);
}
