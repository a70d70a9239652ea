#include "adapters.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_PREFIX "base_model.model.model.layers.%d."

/* Settings that change the arithmetic in ways that the weights' names do not show. */
static bool is_plain_lora(const model_folder *f) {
    static const char *const patterns[] = {"rank_pattern", "alpha_pattern"};
    for (size_t i = 0; i < 2; i++) {
        yajl_val pattern = member(f->config, patterns[i]);
        if (YAJL_IS_OBJECT(pattern) && pattern->u.object.len)
            return FAIL("%s: %s is not supported", f->path, patterns[i]);
    }
    return index_value(member(f->config, "r")) > 0 ||
           FAIL("%s/adapter_config.json: it gives no rank, r", f->path);
}

static void load_each(llama *m, model_folder *f) {
    const int64_t rank = index_value(member(f->config, "r"));
    const double divisor =
        flag_member(f->config, "use_rslora", false) ? sqrt((double)rank) : (double)rank;
    m->adapter_scale = number_member(f->config, "lora_alpha", 8) / divisor;
    size_t used = 0;
    for (int i = 0; i < m->layers; i++) {
        set_prefix(f, BLOCK_PREFIX, i);
        for (projection p = 0; p < PROJECTIONS; p++) {
            const linear_module module = m->modules[p];
            if (!has_weights(f, module.name, "lora_A.weight")) continue;
            adapter *lora = &m->blocks[i].adapters[p];
            lora->a = load_f32(f, module.name, "lora_A.weight", TN_SHAPE(rank, m->inputs[p]));
            lora->b = load_f32(f, module.name, "lora_B.weight", TN_SHAPE(module.outputs, rank));
            used += 2;
        }
    }
    if (tn_error_code() == TN_OK && used < tn_bundle_count(f->weights))
        tn_set_error(TN_ERROR_FORMAT,
                     "%s: %zu of its tensors are not LoRA weights for this model's projections",
                     f->path, tn_bundle_count(f->weights) - used);
}

bool adapters_load(llama *m, const char *folder) {
    model_folder f = {.path = folder, .config = read_json(folder, "adapter_config.json")};
    char *path = formatted("%s/adapter_model.safetensors", folder);
    if (f.config && is_plain_lora(&f) && (f.weights = tn_bundle_load(path))) load_each(m, &f);
    free(path);
    return folder_close(&f);
}

static bool refuse_path(const char *path) {
    tn_set_error(TN_ERROR_IO, "%s: %s", path, strerror(errno));
    return false;
}

bool prepare_adapter_folder(const char *folder) {
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) return refuse_path(folder);
    char *inside = formatted("%s/.", folder);
    const bool ok = access(inside, W_OK | X_OK) == 0 || refuse_path(folder);
    free(inside);
    return ok;
}

static bool save_weights(const llama *m, const char *folder) {
    const size_t most = 2 * PROJECTIONS * (size_t)m->layers;
    char **names = allocate(most, sizeof *names),
         *path = formatted("%s/adapter_model.safetensors", folder);
    tn_tensor **tensors = allocate(most, sizeof *tensors);
    size_t count = 0;
    for (int i = 0; i < m->layers; i++) {
        for (projection p = 0; p < PROJECTIONS; p++) {
            const adapter lora = m->blocks[i].adapters[p];
            for (char part = 'A'; lora.a && part <= 'B'; part++) {
                names[count] =
                    formatted(BLOCK_PREFIX "%s.lora_%c.weight", i, m->modules[p].name, part);
                tensors[count++] = part == 'A' ? lora.a : lora.b;
            }
        }
    }
    const bool ok = tn_save(path, (const char *const *)names, tensors, count) == TN_OK;
    while (count) free(names[--count]);
    free(names);
    free(tensors);
    free(path);
    return ok;
}

static bool write_config(const llama *m, FILE *file) {
    int64_t rank = 0;
    fputs("{\n  \"peft_type\": \"LORA\",\n  \"task_type\": \"CAUSAL_LM\",\n  \"target_modules\": [",
          file);
    for (projection p = 0; p < PROJECTIONS; p++) {
        if (!m->blocks[0].adapters[p].a) continue;
        fprintf(file, "%s\"%s\"", rank ? ", " : "", strchr(m->modules[p].name, '.') + 1);
        rank = tn_dim(m->blocks[0].adapters[p].a, 0);
    }
    fprintf(file, "],\n  \"r\": %d,\n  \"lora_alpha\": %.17g\n}\n", (int)rank,
            m->adapter_scale * (double)rank);
    const bool is_written = !ferror(file);
    return fclose(file) == 0 && is_written;
}

/* The new settings are written first and put in place last, so that a failure leaves the old pair.
 */
bool adapters_save(const llama *m, const char *folder) {
    char *path = formatted("%s/adapter_config.json", folder), *draft = formatted("%s.part", path);
    bool ok = prepare_adapter_folder(folder);
    if (ok) {
        FILE *file = fopen(draft, "w");
        ok = ((file && write_config(m, file)) || refuse_path(draft)) && save_weights(m, folder) &&
             (rename(draft, path) == 0 || refuse_path(path));
        if (!ok) (void)remove(draft);
    }
    free(path);
    free(draft);
    return ok;
}
