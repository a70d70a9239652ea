/* The equations of tn_einsum. */
#include <inttypes.h>

#include "runtime/core/tensor.h"
#include "runtime/ops/einsum.h"

enum { LETTERS = 26 };

typedef struct {
    const char *name, *equation, *at;
} parser;

/* The letters of one operand or of the result, and how many of them precede the ellipsis. */
typedef struct {
    term letters;
    int ellipsis; /* -1 without one */
} subscripts;

static int label_of(char letter) {
    if (letter >= 'A' && letter <= 'Z') return FIRST_LETTER + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? FIRST_LETTER + LETTERS + letter - 'a' : -1;
}

static char letter_of(int label) {
    const int index = label - FIRST_LETTER;
    return (char)(index < LETTERS ? 'A' + index : 'a' + index - LETTERS);
}

static bool skip(parser *p, const char *token) {
    while (*p->at == ' ') p->at++;
    size_t length = 0;
    while (token[length] && p->at[length] == token[length]) length++;
    if (!token[length]) p->at += length;
    return !token[length];
}

static tn_status read_subscripts(parser *p, subscripts *s) {
    *s = (subscripts){.ellipsis = -1};
    for (;;) {
        if (s->ellipsis < 0 && skip(p, "...")) s->ellipsis = s->letters.rank;
        skip(p, "");
        const int label = label_of(*p->at);
        if (label < 0) return TN_OK;
        if (s->letters.rank == TN_MAX_RANK)
            return fail(p->name, TN_ERROR_SHAPE, "a term has more than %d labels", TN_MAX_RANK);
        s->letters.labels[s->letters.rank++] = (uint8_t)label;
        p->at++;
    }
}

/* With `hidden` axes in the place of the ellipsis. */
static term spelled_out(const subscripts *s, int hidden) {
    term t = {.rank = 0};
    for (int i = 0; i <= s->letters.rank; i++) {
        for (int j = hidden; i == s->ellipsis && j > 0; j--)
            t.labels[t.rank++] = (uint8_t)(FIRST_LETTER - j);
        if (i < s->letters.rank) t.labels[t.rank++] = s->letters.labels[i];
    }
    return t;
}

static tn_status add_term(const parser *p, const subscripts *s, tn_tensor *x, contraction *c) {
    const int hidden = (int)x->shape.rank - s->letters.rank;
    if (hidden < 0 || (hidden > 0 && s->ellipsis < 0))
        return fail(p->name, TN_ERROR_SHAPE, "operand %d is %s, and has %d labels", c->count,
                    SHAPE_TEXT(x->shape), s->letters.rank);
    term *t = &c->terms[c->count];
    *t = spelled_out(s, hidden);
    t->x = x;
    label_set seen = 0;
    int64_t own_sizes[LABEL_COUNT];
    for (int i = 0; i < t->rank; i++) {
        const int label = t->labels[i];
        const int64_t size = x->shape.dims[i];
        const bool is_repeat = seen >> label & 1;
        const int64_t known = is_repeat ? own_sizes[label] : c->sizes[label];
        if (size != known && (is_repeat || (size != 1 && known != 1))) {
            const char quoted[] = {letter_of((int)most(label, FIRST_LETTER)), 0};
            return fail(p->name, TN_ERROR_SHAPE,
                        "operand %d is %s, and '%s' has the sizes %" PRId64 " and %" PRId64,
                        c->count, SHAPE_TEXT(x->shape), label < FIRST_LETTER ? "..." : quoted,
                        known, size);
        }
        seen |= (label_set)1 << label;
        own_sizes[label] = size;
        if (size != 1) c->sizes[label] = size;
    }
    c->count++;
    return TN_OK;
}

static tn_status refuse_rank(const parser *p) {
    return fail(p->name, TN_ERROR_SHAPE, "the result has more than %d axes", TN_MAX_RANK);
}

static tn_status read_result(parser *p, contraction *c) {
    label_set present = 0;
    label_set repeated = 0;
    for (int i = 0; i < c->count; i++) {
        for (int j = 0; j < c->terms[i].rank; j++) {
            repeated |= present & (label_set)1 << c->terms[i].labels[j];
            present |= (label_set)1 << c->terms[i].labels[j];
        }
    }
    subscripts s = {.ellipsis = 0};
    const bool is_explicit = skip(p, "->");
    if (is_explicit && read_subscripts(p, &s)) return TN_ERROR_SHAPE;
    for (int label = FIRST_LETTER; !is_explicit && label < LABEL_COUNT; label++) {
        if (!((present & ~repeated) >> label & 1)) continue;
        if (s.letters.rank == TN_MAX_RANK) return refuse_rank(p);
        s.letters.labels[s.letters.rank++] = (uint8_t)label;
    }
    label_set unused = present;
    for (int i = 0; i < s.letters.rank; i++) {
        const int label = s.letters.labels[i];
        if (!(unused >> label & 1))
            return fail(p->name, TN_ERROR_ARGUMENT, "the result's label '%c' is %s",
                        letter_of(label), present >> label & 1 ? "repeated" : "in no operand");
        unused &= ~((label_set)1 << label);
    }
    const int hidden = __builtin_popcountll(present & (((label_set)1 << FIRST_LETTER) - 1));
    if (s.ellipsis >= 0 && hidden + s.letters.rank > TN_MAX_RANK) return refuse_rank(p);
    c->result = spelled_out(&s, hidden);
    return TN_OK;
}

/* Checked first, so that a stray character is not blamed on an operand's rank. */
static tn_status check_syntax(parser p, size_t count) {
    size_t terms = 0;
    subscripts unused;
    do {
        if (read_subscripts(&p, &unused)) return TN_ERROR_SHAPE;
        terms++;
    } while (skip(&p, ","));
    if (skip(&p, "->") && read_subscripts(&p, &unused)) return TN_ERROR_SHAPE;
    if (*p.at)
        return fail(p.name, TN_ERROR_ARGUMENT,
                    "the equation has an unexpected character at offset %td; it takes letters, "
                    "commas, one \"...\" in a term, and one \"->\"",
                    p.at - p.equation);
    if (terms == count) return TN_OK;
    return fail(p.name, TN_ERROR_ARGUMENT, "the equation has %zu terms, for %zu operands", terms,
                count);
}

tn_status parse_equation(const char *name, const char *equation, tn_tensor *const *inputs,
                         size_t count, contraction *c) {
    parser p = {name, equation, equation};
    tn_status status = check_syntax(p, count);
    c->count = 0;
    for (int i = 0; i < LABEL_COUNT; i++) c->sizes[i] = 1;
    for (size_t i = 0; !status && i < count; i++) {
        subscripts s;
        read_subscripts(&p, &s);
        skip(&p, ",");
        status = add_term(&p, &s, inputs[i], c);
    }
    return status ? status : read_result(&p, c);
}
