# The benchmark of whole programs in fused scopes. programs.mk compiles its objects.

$(BUILD)/tenon-formulas: $(FORMULA_OBJECTS) $(SUPPORT_OBJECTS) $(BUILD)/libtenon_io.so
	$(call announce,LD)
	$(call link,-ltenon_io $(SHARED_LINK) -lz)

.PHONY: bench-formulas bench-peers-formulas
bench-formulas: $(BUILD)/tenon-formulas ## time whole programs in fused scopes; try ARGS=--help
	@$< $(ARGS)

bench-peers-formulas: $(BUILD)/tenon-formulas ## time those beside jit-compiled JAX; ARGS is a filter
	@bench/peers/formulas.sh $(BUILD) '$(ARGS)'
