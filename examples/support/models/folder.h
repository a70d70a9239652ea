/* A model's folder, as Hugging Face lays it out: config.json, and weights in one safetensors file
 * or in shards. After a failure every call here does nothing, so that the first error stays. */
#ifndef EXAMPLES_MODELS_FOLDER_H
#define EXAMPLES_MODELS_FOLDER_H

#include "files.h"

typedef struct {
    const char *path;
    yajl_val config;
    tn_bundle *weights;
    char prefix[96]; /* of the names that are asked for */
} model_folder;

/* Fails unless there is such a folder, with a config.json. */
bool check_folder(const char *path);

/* `types` lists the accepted values of model_type, with ", " between them; NULL takes any.
 * folder_close is due either way, and returns whether all went well. */
bool folder_open(model_folder *f, const char *path, const char *types);
bool folder_close(model_folder *f);

/* A size from config.json, from 1 to 2^30. With `otherwise` 0 it must be there. */
int64_t config_size(const model_folder *f, const char *key, int64_t otherwise);

/* Fails if config.json gives this key another text. */
void expect_config(const model_folder *f, const char *key, const char *supported);

__attribute__((format(printf, 2, 3))) void set_prefix(model_folder *f, const char *format, ...);

/* These take the name of a module and of its parameter, such as "mlp.up_proj" and "weight". */
bool has_weights(const model_folder *f, const char *module, const char *parameter);

/* As stored, in the open scope. They must have this shape, and be f32, f16 or bf16. */
tn_tensor *load_weights(const model_folder *f, const char *module, const char *parameter,
                        tn_shape shape);

/* The same in f32. */
tn_tensor *load_f32(const model_folder *f, const char *module, const char *parameter,
                    tn_shape shape);

#endif
