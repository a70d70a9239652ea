#include "chat.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *marker, *start;
    const char *system[2], *user[2]; /* before and after the message */
} chat_layout;

#define HEADER(role) "<|start_header_id|>" role "<|end_header_id|>\n\n"
static const chat_layout layouts[] = {
    /* ChatML: SmolLM2 and Qwen */
    {"<|im_start|>",
     "",
     {"<|im_start|>system\n", "<|im_end|>\n"},
     {"<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"}},
    /* Llama 3 */
    {"<|start_header_id|>",
     "<|begin_of_text|>",
     {HEADER("system"), "<|eot_id|>"},
     {HEADER("user"), "<|eot_id|>" HEADER("assistant")}},
    /* Zephyr and TinyLlama */
    {"<|user|>", "", {"<|system|>\n", "</s>\n"}, {"<|user|>\n", "</s>\n<|assistant|>\n"}},
    /* Llama 2, and then Mistral */
    {"<<SYS>>", "<s>[INST] ", {"<<SYS>>\n", "\n<</SYS>>\n\n"}, {"", " [/INST]"}},
    {"[INST]", "<s>[INST] ", {"", "\n\n"}, {"", " [/INST]"}},
};

/* "" if the folder has none; NULL after an error. */
static char *read_template(const char *folder) {
    if (folder_has(folder, "chat_template.jinja")) {
        char *path = formatted("%s/chat_template.jinja", folder), *template = read_text(path);
        free(path);
        return template;
    }
    if (!folder_has(folder, "tokenizer_config.json")) return formatted("%s", "");
    yajl_val settings = read_json(folder, "tokenizer_config.json");
    char *template = settings ? formatted("%s", text_member(settings, "chat_template", "")) : NULL;
    yajl_tree_free(settings);
    return template;
}

static const chat_layout *find_layout(const char *folder) {
    char *template = read_template(folder);
    if (!template) return NULL;
    const chat_layout *found = NULL;
    for (size_t i = 0; !found && i < sizeof layouts / sizeof *layouts; i++)
        if (strstr(template, layouts[i].marker)) found = &layouts[i];
    if (!found)
        tn_set_error(
            TN_ERROR_FORMAT, "%s: %s; leave out --chat, and write the whole prompt", folder,
            *template ? "its chat template has no known layout" : "it has no chat template");
    free(template);
    return found;
}

bool tokenize_question(const tokenizer *t, const char *folder, const char *system,
                       const char *question, token_list *tokens) {
    const chat_layout *l = find_layout(folder);
    if (!l) return false;
    char *opening =
        system ? formatted("%s%s%s%s%s", l->start, l->system[0], system, l->system[1], l->user[0])
               : formatted("%s%s", l->start, l->user[0]);
    char *text = formatted("%s%s%s", opening, question, l->user[1]);
    const bool ok =
        tokenize_marked_up(t, text, (span){text + strlen(opening), strlen(question)}, tokens);
    free(opening);
    free(text);
    return ok;
}

bool find_stop_tokens(const char *folder, token_list *stops) {
    static const char *const files[] = {"config.json", "generation_config.json"};
    for (size_t i = 0; i < 2; i++) {
        if (!folder_has(folder, files[i])) continue;
        yajl_val settings = read_json(folder, files[i]), ids = member(settings, "eos_token_id");
        if (!settings) return false;
        if (index_value(ids) >= 0) append_token(stops, index_value(ids));
        for (size_t j = 0; j < item_count(ids); j++) append_token(stops, index_value(item(ids, j)));
        yajl_tree_free(settings);
    }
    return true;
}
