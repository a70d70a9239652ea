# Published models: the examples that run them, their checks, and their benchmark.

MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
MODELS ?= $(BUILD)/models
TEXT_PACKAGES := yajl libpcre2-8 libutf8proc
MODEL_OBJECTS := $(call objects_of,examples/support/models/*.c)
MODEL_BENCH_OBJECTS := $(call objects_of,bench/models/*.c)
MODEL_CHECK_OBJECTS := $(call objects_of,test/models/*.c)
MODEL_EXAMPLES := $(addprefix $(BUILD)/examples/,llama lora embed)
MODEL_LIBS = $(call package_flags,--libs $(TEXT_PACKAGES))
download = examples/download.sh '$1' '$(MODELS)/$1' >/dev/null

.PHONY: text-packages
text-packages:
	@$(PKG_CONFIG) --exists $(TEXT_PACKAGES) || \
	    { echo 'YAJL, PCRE2 or utf8proc is missing: run `make setup`' >&2; exit 1; }

$(MODEL_OBJECTS) $(MODEL_BENCH_OBJECTS) $(MODEL_CHECK_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP) | text-packages
	$(call announce,CC)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(call package_flags,--cflags $(TEXT_PACKAGES)) $(CPPFLAGS) $(CFLAGS) \
	    -MMD -MP -c $< -o $@

$(MODEL_EXAMPLES): $(MODEL_OBJECTS)
$(MODEL_EXAMPLES): EXAMPLE_LIBS = $(MODEL_LIBS)

$(BUILD)/tenon-models: $(MODEL_BENCH_OBJECTS) $(SUPPORT_OBJECTS)
$(BUILD)/check-model: $(MODEL_CHECK_OBJECTS)
$(BUILD)/tenon-models $(BUILD)/check-model: $(MODEL_OBJECTS) $(BUILD)/libtenon_io.so
	$(call announce,LD)
	$(call link,-ltenon_io $(SHARED_LINK) -lz $(MODEL_LIBS))

.PHONY: generate test-models test-published test-download bench-models bench-peers-models
generate: $(BUILD)/examples/llama ## download SmolLM2, or MODEL, and have it answer a question; ARGS are llama's
	@$(call download,$(MODEL))
	@$< --model '$(MODELS)/$(MODEL)' --bits 8 $(if $(findstring --prompt,$(ARGS)),,--chat \
	    --prompt 'Why is the sky blue?') $(ARGS)

# CK_RUN_SUITE and CK_RUN_CASE narrow `make test` to the Check program.
test: $(if $(CK_RUN_SUITE)$(CK_RUN_CASE),,test-models)
test-models: $(BUILD)/check-model $(MODEL_EXAMPLES) ## check the model examples against PyTorch, on tiny models
	@for folder in test/models/tiny/*; do $< $$folder $$folder/expected.json || exit 1; done
	@for name in $(notdir $(MODEL_EXAMPLES)); do test/examples/$$name.sh $(BUILD)/examples --brief || exit 1; done

test-programs: test-download
test-download:
	@test/examples/download.sh examples

CHECKED_MODELS := HuggingFaceTB/SmolLM2-135M-Instruct sentence-transformers/all-MiniLM-L6-v2
test-published: $(BUILD)/check-model $(BUILD)/tenon-models ## download SmolLM2 and MiniLM, and check them against PyTorch
	@$(foreach name,$(CHECKED_MODELS),$(call download,$(name)) && \
	    $< '$(MODELS)/$(name)' test/models/published/$(notdir $(name)).json &&) \
	    $(BUILD)/tenon-models --models '$(MODELS)' --quality

.PHONY: timed-models
timed-models: $(BUILD)/tenon-models
	@$(foreach name,$(CHECKED_MODELS) openai-community/gpt2 timm/resnet18.a1_in1k,$(call download,$(name)) &&) true

bench-models: timed-models ## download four published models (950 MB), and time them
	@$(BUILD)/tenon-models --models '$(MODELS)' $(ARGS)

bench-peers-models: timed-models ## time those beside PyTorch, ONNX Runtime, OpenVINO and llama.cpp; ARGS is a filter
	@bench/peers/models.sh $(BUILD) '$(MODELS)' '$(ARGS)'

-include $(patsubst %.o,%.d,$(MODEL_OBJECTS) $(MODEL_BENCH_OBJECTS) $(MODEL_CHECK_OBJECTS))
