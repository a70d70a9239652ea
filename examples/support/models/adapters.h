/* LoRA adapters for a Llama, in the folders that Hugging Face's PEFT reads and writes:
 * adapter_config.json and adapter_model.safetensors. */
#ifndef EXAMPLES_MODELS_ADAPTERS_H
#define EXAMPLES_MODELS_ADAPTERS_H

#include "llama.h"

/* Into the open scope. */
bool adapters_load(llama *m, const char *folder);

/* Makes the folder if it is not there. The model has adapters, all of one rank. */
bool adapters_save(const llama *m, const char *folder);

/* Makes the folder, and fails now if saving to it later would. */
bool prepare_adapter_folder(const char *folder);

#endif
