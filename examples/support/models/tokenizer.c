#include "tokenizer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <utf8proc.h>

typedef struct added_token {
    char *text;
    size_t length;
    int32_t id;
    bool is_special, strips_left, strips_right; /* a strip takes the white space on that side */
} added_token;

/* By first byte, and then longest first, so that the first match is the longest. */
static int compare_added(const void *first, const void *second) {
    const added_token *a = first, *b = second;
    if (a->text[0] != b->text[0]) return (uint8_t)a->text[0] - (uint8_t)b->text[0];
    return (a->length < b->length) - (a->length > b->length);
}

static bool load_added(tokenizer *t, yajl_val list, bool has_normalizer) {
    t->added = allocate(item_count(list), sizeof *t->added);
    for (size_t i = 0; i < item_count(list); i++) {
        yajl_val token = item(list, i);
        const char *text = text_member(token, "content", "");
        const bool is_special = flag_member(token, "special", false);
        const int32_t id = index_value(member(token, "id"));
        if (!*text || id < 0 || flag_member(token, "single_word", false) ||
            (has_normalizer && !is_special && flag_member(token, "normalized", false)))
            return FAIL("the added token '%s' is of a kind that is not supported", text);
        t->added[t->added_count++] = (added_token){formatted("%s", text),
                                                   strlen(text),
                                                   id,
                                                   is_special,
                                                   flag_member(token, "lstrip", false),
                                                   flag_member(token, "rstrip", false)};
    }
    qsort(t->added, t->added_count, sizeof *t->added, compare_added);
    return true;
}

static void load_template(tokenizer *t, yajl_val processor) {
    yajl_val pieces = member(processor, "single");
    token_list *side = &t->before;
    for (size_t i = 0; i < item_count(pieces); i++) {
        if (member(item(pieces, i), "Sequence")) side = &t->after;
        const char *name = text_member(member(item(pieces, i), "SpecialToken"), "id", "");
        yajl_val ids = member(member(member(processor, "special_tokens"), name), "ids");
        for (size_t j = 0; j < item_count(ids); j++) append_token(side, index_value(item(ids, j)));
    }
}

static bool load_post_processor(tokenizer *t, yajl_val processor) {
    const char *type = text_member(processor, "type", "");
    if (!strcmp(type, "Sequence")) {
        yajl_val list = member(processor, "processors");
        for (size_t i = 0; i < item_count(list); i++)
            if (!load_post_processor(t, item(list, i))) return false;
    } else if (!strcmp(type, "TemplateProcessing")) {
        load_template(t, processor);
    } else if (!strcmp(type, "BertProcessing")) {
        append_token(&t->before, index_value(item(member(processor, "cls"), 1)));
        append_token(&t->after, index_value(item(member(processor, "sep"), 1)));
    } else if (processor && strcmp(type, "ByteLevel") != 0) {
        return FAIL("the post-processor '%s' is not supported", type);
    }
    return true;
}

bool tokenizer_load(tokenizer *t, const char *folder) {
    *t = (tokenizer){0};
    yajl_val json = read_json(folder, "tokenizer.json");
    if (!json) return false;
    const bool ok = text_steps_add(&t->steps, member(json, "normalizer")) &&
                    load_added(t, member(json, "added_tokens"), t->steps.count) &&
                    text_steps_add(&t->steps, member(json, "pre_tokenizer")) &&
                    load_post_processor(t, member(json, "post_processor")) &&
                    (t->vocabulary = vocabulary_load(member(json, "model")));
    yajl_tree_free(json);
    return ok || FAIL("%s/tokenizer.json: %s", folder, tn_error_message());
}

void tokenizer_free(tokenizer *t) {
    text_steps_free(&t->steps);
    vocabulary_free(t->vocabulary);
    for (size_t i = 0; i < t->added_count; i++) free(t->added[i].text);
    free(t->added);
    free(t->before.ids);
    free(t->after.ids);
}

int32_t added_token_id(const tokenizer *t, const char *name) {
    for (size_t i = 0; i < t->added_count; i++)
        if (!strcmp(t->added[i].text, name)) return t->added[i].id;
    return -1;
}

static const added_token *added_token_at(const tokenizer *t, const char *place, span plain) {
    for (const added_token *a = t->added; a < t->added + t->added_count; a++) {
        if ((uint8_t)a->text[0] > (uint8_t)*place) break;
        if (a->text[0] != *place || strncmp(a->text, place, a->length) != 0) continue;
        const bool is_plain =
            plain.length && place < plain.at + plain.length && place + a->length > plain.at;
        if (!a->is_special || !is_plain) return a;
    }
    return NULL;
}

typedef struct {
    const vocabulary *vocabulary;
    token_list *tokens;
} spelling;

static void spell_word(void *context, span word) {
    const spelling *s = context;
    vocabulary_spell(s->vocabulary, word, s->tokens);
}

bool tokenize_marked_up(const tokenizer *t, const char *text, span plain, token_list *tokens) {
    if (!check_utf8("the text", text, strlen(text))) return false;
    spelling s = {t->vocabulary, tokens};
    for (const char *start = text, *place = text;; start = place) {
        const added_token *added = NULL;
        while (*place && !(added = added_token_at(t, place, plain))) place++;
        const char *end = place;
        while (added && added->strips_left && end > start && isspace((uint8_t)end[-1])) end--;
        if (!text_steps_run(&t->steps, (span){start, (size_t)(end - start)}, start == text,
                            spell_word, &s))
            return false;
        if (!added) return true;
        append_token(tokens, added->id);
        place += added->length;
        while (added->strips_right && isspace((uint8_t)*place)) place++;
    }
}

bool tokenize(const tokenizer *t, const char *text, token_list *tokens) {
    for (size_t i = 0; i < t->before.count; i++) append_token(tokens, t->before.ids[i]);
    if (!tokenize_marked_up(t, text, (span){0}, tokens)) return false;
    for (size_t i = 0; i < t->after.count; i++) append_token(tokens, t->after.ids[i]);
    return true;
}

void write_token(const tokenizer *t, int32_t id, FILE *stream) {
    for (const added_token *a = t->added; a < t->added + t->added_count; a++) {
        if (a->id != id) continue;
        if (!a->is_special) fputs(a->text, stream);
        return;
    }
    const char *text = vocabulary_text(t->vocabulary, id);
    if (!t->steps.is_byte_level && strlen(text) == 6 && !strncmp(text, "<0x", 3)) {
        fputc((int)strtol(text + 1, NULL, 16), stream);
        return;
    }
    int32_t c;
    for (ssize_t used; *text && (used = utf8proc_iterate((const uint8_t *)text, -1, &c)) > 0;
         text += used) {
        const int byte = t->steps.is_byte_level ? byte_of_character(c) : c == 0x2581 ? ' ' : -1;
        if (byte >= 0)
            fputc(byte, stream);
        else
            fprintf(stream, "%.*s", (int)used, text);
    }
}

tn_tensor *tokens_as_row(const int32_t *ids, size_t count) {
    return tn_from_data(TN_I32, TN_SHAPE(1, (int64_t)count), ids);
}
