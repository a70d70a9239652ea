#include "text_steps.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

typedef enum {
    SUBSTITUTE,   /* the replacement for each match */
    ISOLATE,      /* cut before and after each match */
    KEEP_MATCHES, /* the same, and drop what lies between them */
    NORMAL_FORM,
    LOWERCASE,
    SHOW_BYTES
} step_kind;

typedef struct text_step {
    step_kind kind;
    pcre2_code *pattern;
    char *replacement;
    bool is_literal;    /* $0 in the replacement does not stand for the match */
    bool only_at_start; /* of the whole input */
    utf8proc_option_t form;
} text_step;

/* Reading the description. */

#define PUNCTUATION "\\p{P}!-/:-@\\[-`{-~"
static const char bert_words[] = "[^\\s" PUNCTUATION "]+|[" PUNCTUATION "]";
static const char gpt2_words[] =
    "'(?:s|t|re|ve|m|ll|d)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
static const char control_characters[] = "(?![\\t\\n\\r])[\\p{Cc}\\p{Cf}\\p{Co}\\x{FFFD}]";
static const char ideographs[] =
    "[\\x{3400}-\\x{4DBF}\\x{4E00}-\\x{9FFF}\\x{F900}-\\x{FAFF}\\x{20000}-\\x{2A6DF}"
    "\\x{2A700}-\\x{2B81F}\\x{2B920}-\\x{2CEAF}\\x{2F800}-\\x{2FA1F}]";

static text_step *last_of(text_steps *steps) { return &steps->list[steps->count - 1]; }

static bool add_step(text_steps *steps, text_step step) {
    steps->list = reallocate(steps->list, ++steps->count, sizeof step);
    *last_of(steps) = step;
    return true;
}

static bool add_pattern(text_steps *steps, step_kind kind, const char *pattern, uint32_t options) {
    int error;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | options, &error, &offset, NULL);
    if (!code) return FAIL("the pattern '%s' is not supported", pattern);
    return add_step(steps, (text_step){.kind = kind, .pattern = code});
}

static bool add_substitution(text_steps *steps, const char *pattern, const char *replacement) {
    if (!add_pattern(steps, SUBSTITUTE, pattern, PCRE2_UCP)) return false;
    last_of(steps)->replacement = formatted("%s", replacement);
    return true;
}

static bool add_prefix(text_steps *steps, const char *place, const char *prefix) {
    return add_substitution(steps, place, prefix) && (last_of(steps)->is_literal = true);
}

/* For a description whose pattern is a "String" or a "Regex". */
static bool add_described(text_steps *steps, step_kind kind, yajl_val description) {
    yajl_val pattern = member(description, "pattern");
    const char *regex = text_member(pattern, "Regex", NULL);
    if (!add_pattern(steps, kind, regex ? regex : text_member(pattern, "String", ""),
                     regex ? PCRE2_UCP : PCRE2_LITERAL))
        return false;
    last_of(steps)->replacement = formatted("%s", text_member(description, "content", ""));
    return last_of(steps)->is_literal = true;
}

static bool add_form(text_steps *steps, const char *name) {
    const utf8proc_option_t form = (strchr(name, 'C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                   (strchr(name, 'K') ? UTF8PROC_COMPAT : 0) | UTF8PROC_STABLE;
    return add_step(steps, (text_step){.kind = NORMAL_FORM, .form = form});
}

/* Only the dotted capital I lowers to two characters. */
static bool add_lowercase(text_steps *steps) {
    return add_substitution(steps, "\u0130", "i\u0307") &&
           add_step(steps, (text_step){.kind = LOWERCASE});
}

static bool add_bert_normalizer(text_steps *steps, yajl_val d) {
    const bool lowers = flag_member(d, "lowercase", true);
    return (!flag_member(d, "clean_text", true) ||
            (add_substitution(steps, control_characters, "") &&
             add_substitution(steps, "\\s", " "))) &&
           (!flag_member(d, "handle_chinese_chars", true) ||
            add_substitution(steps, ideographs, " $0 ")) &&
           (!flag_member(d, "strip_accents", lowers) ||
            (add_form(steps, "NFD") && add_substitution(steps, "\\p{Mn}", ""))) &&
           (!lowers || add_lowercase(steps));
}

static bool add_byte_level(text_steps *steps, yajl_val d) {
    steps->is_byte_level = true;
    return (!flag_member(d, "add_prefix_space", true) || add_prefix(steps, "\\A(?! )", " ")) &&
           (!flag_member(d, "use_regex", true) ||
            add_pattern(steps, ISOLATE, gpt2_words, PCRE2_UCP)) &&
           add_step(steps, (text_step){.kind = SHOW_BYTES});
}

/* SentencePiece's way: a space becomes U+2581, which also starts the text. */
static bool add_metaspace(text_steps *steps, yajl_val d) {
    const bool has_prefix = flag_member(d, "add_prefix_space", true);
    const char *scheme = text_member(d, "prepend_scheme", has_prefix ? "always" : "never");
    if (strcmp(text_member(d, "replacement", ""), "\u2581") != 0)
        return FAIL("only U+2581 is supported in place of spaces");
    if (!add_substitution(steps, " ", "\u2581")) return false;
    if (strcmp(scheme, "never") != 0) {
        if (!add_prefix(steps, "\\A(?!\u2581)", "\u2581")) return false;
        last_of(steps)->only_at_start = !strcmp(scheme, "first");
    }
    return !flag_member(d, "split", true) || add_pattern(steps, ISOLATE, "\u2581[^\u2581]*", 0);
}

bool text_steps_add(text_steps *steps, yajl_val d) {
    if (!d) return true;
    const char *type = text_member(d, "type", "");
    if (!strcmp(type, "Sequence")) {
        yajl_val list = member(d, member(d, "normalizers") ? "normalizers" : "pretokenizers");
        for (size_t i = 0; i < item_count(list); i++)
            if (!text_steps_add(steps, item(list, i))) return false;
        return true;
    }
    if (!strncmp(type, "NF", 2)) return add_form(steps, type);
    if (!strcmp(type, "Lowercase")) return add_lowercase(steps);
    if (!strcmp(type, "Prepend")) return add_prefix(steps, "\\A", text_member(d, "prepend", ""));
    if (!strcmp(type, "Replace")) return add_described(steps, SUBSTITUTE, d);
    if (!strcmp(type, "BertNormalizer")) return add_bert_normalizer(steps, d);
    if (!strcmp(type, "BertPreTokenizer"))
        return add_pattern(steps, KEEP_MATCHES, bert_words, PCRE2_UCP);
    if (!strcmp(type, "ByteLevel")) return add_byte_level(steps, d);
    if (!strcmp(type, "Metaspace")) return add_metaspace(steps, d);
    if (!strcmp(type, "Digits"))
        return add_pattern(steps, ISOLATE,
                           flag_member(d, "individual_digits", false) ? "\\p{N}" : "\\p{N}+", 0);
    if (!strcmp(type, "Split") && !strcmp(text_member(d, "behavior", ""), "Isolated"))
        return add_described(steps, ISOLATE, d);
    return FAIL("this '%s' step is not supported", type);
}

void text_steps_free(text_steps *steps) {
    for (size_t i = 0; i < steps->count; i++) {
        pcre2_code_free(steps->list[i].pattern);
        free(steps->list[i].replacement);
    }
    free(steps->list);
}

/* Running the steps. */

/* Printable bytes stand for themselves, and the other 68 for the characters from 256 on, in order.
 */
static int32_t character_of_byte(int byte) {
    if (byte <= ' ') return 256 + byte;
    if (byte >= 0x7F && byte <= 0xA0) return 256 + 33 + byte - 0x7F;
    return byte == 0xAD ? 256 + 67 : byte;
}

int byte_of_character(int32_t character) {
    for (int byte = 0; byte < 256; byte++)
        if (character_of_byte(byte) == character) return byte;
    return -1;
}

/* Each of these three gives new text for the caller to free, or NULL after an error. */

static char *map_characters(step_kind kind, span text, size_t *length) {
    uint8_t *out = allocate(2 * text.length, 1);
    const uint8_t *in = (const uint8_t *)text.at, *end = in + text.length;
    for (*length = 0; in < end;) {
        int32_t c = *in;
        in += kind == LOWERCASE ? utf8proc_iterate(in, end - in, &c) : 1;
        c = kind == LOWERCASE ? utf8proc_tolower(c) : character_of_byte(c);
        *length += (size_t)utf8proc_encode_char(c, out + *length);
    }
    return (char *)out;
}

static char *normalize(const text_step *step, span text, size_t *length) {
    uint8_t *out = NULL;
    const ssize_t size =
        utf8proc_map((const uint8_t *)text.at, (ssize_t)text.length, &out, step->form);
    if (size < 0)
        tn_set_error(TN_ERROR_FORMAT, "cannot normalize the text: %s", utf8proc_errmsg(size));
    *length = (size_t)size;
    return (char *)out;
}

static bool refuse_match(int code) {
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return FAIL("cannot tokenize the text: %s", (char *)reason);
}

static char *substitute(const text_step *step, span text, size_t *length) {
    const uint32_t options = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH |
                             (step->is_literal ? PCRE2_SUBSTITUTE_LITERAL : 0);
    char *out = NULL;
    *length = text.length + 16;
    int status = PCRE2_ERROR_NOMEMORY;
    for (int attempt = 0; attempt < 2 && status == PCRE2_ERROR_NOMEMORY; attempt++) {
        out =
            reallocate(out, *length, 1); /* a call that overflows leaves the length that it needs */
        status = pcre2_substitute(step->pattern, (PCRE2_SPTR)text.at, text.length, 0, options, NULL,
                                  NULL, (PCRE2_SPTR)step->replacement, PCRE2_ZERO_TERMINATED,
                                  (PCRE2_UCHAR *)out, length);
    }
    if (status >= 0 || refuse_match(status)) return out;
    free(out);
    return NULL;
}

typedef struct {
    const text_step *end;
    word_fn *take;
    void *context;
    pcre2_match_data *match;
} pipeline;

static bool run_from(const pipeline *p, const text_step *step, span text, bool starts_input);

static bool cut(const pipeline *p, const text_step *step, span text, bool starts_input) {
    for (size_t at = 0; at < text.length;) {
        const int found = pcre2_match(step->pattern, (PCRE2_SPTR)text.at, text.length, at,
                                      PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, p->match, NULL);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH) return refuse_match(found);
        const size_t *bounds = pcre2_get_ovector_pointer(p->match);
        const size_t start = found < 0 ? text.length : bounds[0];
        const size_t end = found < 0 ? text.length : bounds[1];
        const span gap = {text.at + at, step->kind == ISOLATE ? start - at : 0};
        if (!run_from(p, step + 1, gap, starts_input && !at) ||
            !run_from(p, step + 1, (span){text.at + start, end - start}, starts_input && !start))
            return false;
        at = end;
    }
    return true;
}

static bool run_from(const pipeline *p, const text_step *step, span text, bool starts_input) {
    if (!text.length) return true;
    if (step == p->end) return p->take(p->context, text), true;
    if (step->only_at_start && !starts_input) return run_from(p, step + 1, text, false);
    if (step->kind == ISOLATE || step->kind == KEEP_MATCHES)
        return cut(p, step, text, starts_input);
    size_t length = 0;
    char *changed = step->kind == SUBSTITUTE    ? substitute(step, text, &length)
                    : step->kind == NORMAL_FORM ? normalize(step, text, &length)
                                                : map_characters(step->kind, text, &length);
    const bool ok = changed && run_from(p, step + 1, (span){changed, length}, starts_input);
    free(changed);
    return ok;
}

bool text_steps_run(const text_steps *steps, span text, bool starts_input, word_fn *take,
                    void *context) {
    const pipeline p = {steps->count ? steps->list + steps->count : steps->list, take, context,
                        pcre2_match_data_create(1, NULL)};
    const bool ok = p.match ? run_from(&p, steps->list, text, starts_input) : FAIL("out of memory");
    pcre2_match_data_free(p.match);
    return ok;
}
