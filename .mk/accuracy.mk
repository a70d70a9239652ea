# The accuracy sweep. It shares its number handling and references with the test harness.

ACCURACY_OBJECTS := $(call objects_of,test/accuracy/*.c)

$(ACCURACY_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tenon-accuracy: $(ACCURACY_OBJECTS) $(BUILD)/libtenon.so \
    $(call objects_of,$(addprefix test/harness/,value.c erfinv.c polygamma.c tails.c))
	$(call announce,LD)
	$(call link,$(SHARED_LINK) -lmpfr)

.PHONY: accuracy
accuracy: $(BUILD)/tenon-accuracy ## hold every function to its error bound; ARGS="--exhaustive exp"
	@$< $(ARGS)

-include $(ACCURACY_OBJECTS:.o=.d)
