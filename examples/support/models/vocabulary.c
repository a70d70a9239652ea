#include "vocabulary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_TOKEN = -1, MOST_TOKENS = 1 << 22 };

typedef struct {
    span text;
    int32_t id;
} entry;

/* Two neighbours that become one token. The merge of lowest rank goes first. */
typedef struct {
    int32_t left, right, rank, merged;
} merge;

struct vocabulary {
    char *strings;
    entry *entries;     /* sorted by text */
    const char **texts; /* by id */
    size_t count, id_count;
    int32_t unknown;
    /* BPE */
    merge *merges; /* sorted by pair */
    size_t merge_count;
    bool falls_back_to_bytes, fuses_unknowns, takes_whole_words;
    /* WordPiece, which has no merges */
    char *continuation;
    size_t longest_word;
};

void append_token(token_list *tokens, int32_t id) {
    if (tokens->count == tokens->room) {
        tokens->room = 2 * tokens->room + 64;
        tokens->ids = reallocate(tokens->ids, tokens->room, sizeof id);
    }
    tokens->ids[tokens->count++] = id;
}

static span whole(const char *text) { return (span){text, strlen(text)}; }
static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

static int compare_entries(const void *first, const void *second) {
    const span a = ((const entry *)first)->text, b = ((const entry *)second)->text;
    if (a.length != b.length) return a.length < b.length ? -1 : 1;
    return memcmp(a.at, b.at, a.length);
}

static int compare_merges(const void *first, const void *second) {
    const merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

static int32_t find(const vocabulary *v, span text) {
    const entry *found =
        bsearch(&(entry){text, 0}, v->entries, v->count, sizeof *found, compare_entries);
    return found ? found->id : NO_TOKEN;
}

static int32_t find_joined(const vocabulary *v, span first, span second) {
    char *joined =
        formatted("%.*s%.*s", (int)first.length, first.at, (int)second.length, second.at);
    const int32_t id = find(v, whole(joined));
    free(joined);
    return id;
}

/* Loading. */

static bool load_entries(vocabulary *v, yajl_val tokens) {
    if (!YAJL_IS_OBJECT(tokens)) return FAIL("only BPE and WordPiece vocabularies are supported");
    v->count = tokens->u.object.len;
    v->entries = allocate(v->count, sizeof *v->entries);
    size_t bytes = 0;
    for (size_t i = 0; i < v->count; i++) {
        const entry e = {whole(tokens->u.object.keys[i]), index_value(tokens->u.object.values[i])};
        if (e.id < 0 || e.id >= MOST_TOKENS)
            return FAIL("the id of '%s' is not from 0 to %d", e.text.at, MOST_TOKENS - 1);
        if ((size_t)e.id >= v->id_count) v->id_count = (size_t)e.id + 1;
        bytes += e.text.length + 1;
        v->entries[i] = e;
    }
    v->texts = allocate(v->id_count, sizeof *v->texts);
    char *next = v->strings = allocate(bytes, 1);
    for (entry *e = v->entries; e < v->entries + v->count; next += e++->text.length + 1)
        v->texts[e->id] = e->text.at = memcpy(next, e->text.at, e->text.length);
    qsort(v->entries, v->count, sizeof *v->entries, compare_entries);
    return true;
}

/* A merge is written "left right", or as a list of the two. */
static bool split_merge(yajl_val written, span *left, span *right) {
    const char *text = YAJL_GET_STRING(written), *space = text ? strchr(text, ' ') : NULL;
    yajl_val first = item(written, 0), second = item(written, 1);
    if (space) {
        *left = (span){text, (size_t)(space - text)};
        *right = whole(space + 1);
    } else if (YAJL_IS_STRING(first) && YAJL_IS_STRING(second)) {
        *left = whole(first->u.string);
        *right = whole(second->u.string);
    } else {
        return false;
    }
    return true;
}

static bool load_merges(vocabulary *v, yajl_val model) {
    if (*text_member(model, "continuing_subword_prefix", "") ||
        *text_member(model, "end_of_word_suffix", ""))
        return FAIL("BPE with prefixes or suffixes is not supported");
    v->falls_back_to_bytes = flag_member(model, "byte_fallback", false);
    v->fuses_unknowns = flag_member(model, "fuse_unk", false);
    v->takes_whole_words = flag_member(model, "ignore_merges", false);
    yajl_val merges = member(model, "merges");
    v->merge_count = item_count(merges);
    v->merges = allocate(v->merge_count, sizeof *v->merges);
    for (size_t i = 0; i < v->merge_count; i++) {
        span left, right;
        if (!split_merge(item(merges, i), &left, &right)) return FAIL("merge %zu is no pair", i);
        const merge m = {find(v, left), find(v, right), (int32_t)i, find_joined(v, left, right)};
        if (m.left < 0 || m.right < 0 || m.merged < 0)
            return FAIL("merge %zu uses a token that the vocabulary lacks", i);
        v->merges[i] = m;
    }
    qsort(v->merges, v->merge_count, sizeof *v->merges, compare_merges);
    return true;
}

static bool load_word_piece(vocabulary *v, yajl_val model) {
    v->continuation = formatted("%s", text_member(model, "continuing_subword_prefix", "##"));
    v->longest_word = (size_t)index_value(member(model, "max_input_chars_per_word"));
    if (v->longest_word > 1000) return FAIL("max_input_chars_per_word must be from 0 to 1000");
    return v->unknown >= 0 || FAIL("the vocabulary lacks its token for unknown words");
}

vocabulary *vocabulary_load(yajl_val model) {
    vocabulary *v = allocate(1, sizeof *v);
    const char *type = text_member(model, "type", member(model, "merges") ? "BPE" : "WordPiece");
    const char *unknown = text_member(model, "unk_token", NULL);
    const bool is_bpe = !strcmp(type, "BPE");
    if (load_entries(v, is_bpe || !strcmp(type, "WordPiece") ? member(model, "vocab") : NULL)) {
        v->unknown = unknown ? find(v, whole(unknown)) : NO_TOKEN;
        if (is_bpe ? load_merges(v, model) : load_word_piece(v, model)) return v;
    }
    vocabulary_free(v);
    return NULL;
}

void vocabulary_free(vocabulary *v) {
    if (!v) return;
    free(v->strings);
    free(v->entries);
    free(v->texts);
    free(v->merges);
    free(v->continuation);
    free(v);
}

const char *vocabulary_text(const vocabulary *v, int32_t id) {
    return id >= 0 && (size_t)id < v->id_count && v->texts[id] ? v->texts[id] : "";
}

/* WordPiece takes the longest piece that fits, again and again. If none does, the word is unknown.
 */
static void spell_in_pieces(const vocabulary *v, span word, token_list *tokens) {
    const size_t before = tokens->count;
    size_t characters = 0, start = 0;
    for (size_t i = 0; i < word.length; i++) characters += !continues_character(word.at[i]);
    for (size_t end = word.length; characters <= v->longest_word && start < end;) {
        const int32_t id = find_joined(v, whole(start ? v->continuation : ""),
                                       (span){word.at + start, end - start});
        if (id == NO_TOKEN) {
            end--;
            continue;
        }
        append_token(tokens, id);
        start = end;
        end = word.length;
    }
    if (start == word.length) return;
    tokens->count = before;
    append_token(tokens, v->unknown);
}

/* BPE starts from a token for each character, or failing that, for each of its bytes. */
static bool append_bytes(const vocabulary *v, span character, token_list *tokens) {
    for (size_t i = 0; i < character.length; i++) {
        char name[sizeof "<0xFF>"];
        snprintf(name, sizeof name, "<0x%02X>", (unsigned char)character.at[i]);
        const int32_t id = find(v, whole(name));
        if (id == NO_TOKEN) return tokens->count -= i, false;
        append_token(tokens, id);
    }
    return true;
}

static void append_characters(const vocabulary *v, span word, token_list *tokens) {
    bool follows_unknown = false;
    for (size_t at = 0, end = 0; at < word.length; at = end) {
        while (++end < word.length && continues_character(word.at[end])) continue;
        const span character = {word.at + at, end - at};
        const int32_t id = find(v, character);
        if (id >= 0) append_token(tokens, id);
        const bool is_known =
            id >= 0 || (v->falls_back_to_bytes && append_bytes(v, character, tokens));
        if (!is_known && v->unknown >= 0 && !(follows_unknown && v->fuses_unknowns))
            append_token(tokens, v->unknown);
        follows_unknown = !is_known;
    }
}

/* A word may be a whole text, so its tokens are a linked list, and a tournament finds the next
 * merge: each node of `best` holds the least key below it, and leaf i that of token i and the next.
 * A key is a merge's rank, then its place. */
typedef struct {
    int32_t *ids, *previous, *next;
    uint64_t *best;
    int32_t count;
} merging;

static const merge *merge_at(const vocabulary *v, const merging *m, int32_t place) {
    if (m->ids[place] == NO_TOKEN || m->next[place] == m->count) return NULL;
    const merge pair = {.left = m->ids[place], .right = m->ids[m->next[place]]};
    return bsearch(&pair, v->merges, v->merge_count, sizeof pair, compare_merges);
}

static void rank_pair(const vocabulary *v, merging *m, int32_t place) {
    if (place < 0) return;
    const merge *found = merge_at(v, m, place);
    size_t node = (size_t)m->count + (size_t)place;
    m->best[node] = found ? (uint64_t)found->rank << 32 | (uint32_t)place : UINT64_MAX;
    for (; node > 1; node /= 2)
        m->best[node / 2] = m->best[node] < m->best[node ^ 1] ? m->best[node] : m->best[node ^ 1];
}

/* Returns how many of the tokens are left. */
static size_t merge_tokens(const vocabulary *v, int32_t *ids, size_t count) {
    merging m = {ids, allocate(count, sizeof *ids), allocate(count, sizeof *ids),
                 allocate(2 * count, sizeof *m.best), (int32_t)count};
    for (int32_t i = 0; i < m.count; i++) m.previous[i] = i - 1, m.next[i] = i + 1;
    for (int32_t i = 0; i < m.count; i++) rank_pair(v, &m, i);
    while (m.best[1] != UINT64_MAX) {
        const int32_t left = (int32_t)(m.best[1] & UINT32_MAX), right = m.next[left];
        ids[left] = merge_at(v, &m, left)->merged;
        ids[right] = NO_TOKEN;
        m.next[left] = m.next[right];
        if (m.next[left] < m.count) m.previous[m.next[left]] = left;
        rank_pair(v, &m, m.previous[left]);
        rank_pair(v, &m, left);
        rank_pair(v, &m, right);
    }
    size_t kept = 0;
    for (int32_t i = 0; i < m.count; i = m.next[i]) ids[kept++] = ids[i];
    free(m.previous);
    free(m.next);
    free(m.best);
    return kept;
}

void vocabulary_spell(const vocabulary *v, span word, token_list *tokens) {
    const size_t before = tokens->count;
    const int32_t id = v->takes_whole_words ? find(v, word) : NO_TOKEN;
    if (id >= 0) {
        append_token(tokens, id);
    } else if (!v->merges) {
        spell_in_pieces(v, word, tokens);
    } else {
        append_characters(v, word, tokens);
        if (tokens->count > before + 1)
            tokens->count = before + merge_tokens(v, tokens->ids + before, tokens->count - before);
    }
}
