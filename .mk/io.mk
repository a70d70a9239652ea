# libtenon_io, the file formats. It uses only the core's public interface, and keeps libzip, zlib
# and YAJL out of the core.

IO_SONAME := $(SONAME:libtenon.%=libtenon_io.%)
IO_PACKAGES := libzip zlib yajl
IO_CFLAGS := $(call package_flags,--cflags $(IO_PACKAGES))
IO_LIBS := $(call package_flags,--libs $(IO_PACKAGES)) -lm -pthread
IO_OBJECTS := $(IO_SOURCES:%.c=$(BUILD)/obj/%.o)

.PHONY: io-packages
io-packages:
	@$(PKG_CONFIG) --exists $(IO_PACKAGES) || \
	    { echo 'libzip, zlib or YAJL is missing: run `make setup`' >&2; exit 1; }

$(IO_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP) | io-packages
	$(call announce,CC)
	$(QUIET)$(CC) $(LIBRARY_FLAGS) $(IO_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/whole_io.o: $(IO_OBJECTS)
	$(call announce,LD)
	$(QUIET)$(CC) -r -nostdlib $^ -o $@

$(BUILD)/obj/tenon_io.o: $(BUILD)/obj/whole_io.o
	$(QUIET)$(OBJCOPY) --wildcard --keep-global-symbol='tn_*' $< $@

$(BUILD)/libtenon_io.a: $(BUILD)/obj/tenon_io.o
	$(call announce,AR)
	$(QUIET)rm -f $@ && $(AR) rcs $@ $<

# nodelete: a mapped tensor's release function outlives a dlclose. $ORIGIN: libtenon lies beside it.
$(BUILD)/libtenon_io.so: $(BUILD)/obj/whole_io.o $(BUILD)/libtenon.so .mk/exports.map
	$(call announce,LD)
	$(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(IO_SONAME) -Wl,-z,nodelete \
	    -Wl,-rpath,'$$ORIGIN' -Wl,--version-script=.mk/exports.map $< -L$(BUILD) -ltenon \
	    $(IO_LIBS) -o $@
	$(QUIET)ln -sf libtenon_io.so $(BUILD)/$(IO_SONAME)

all: $(BUILD)/libtenon_io.so $(BUILD)/libtenon_io.a

-include $(IO_OBJECTS:.o=.d)
