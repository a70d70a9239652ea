# Installing.

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(abspath $(PREFIX))
INSTALLED = bin/tenon-bench include/tenon.h include/tenon $(addprefix lib/,cmake/Tenon \
    pkgconfig/tenon.pc libtenon.a libtenon.so $(SONAME) libtenon.so.$(VERSION) \
    pkgconfig/tenon-io.pc libtenon_io.a libtenon_io.so $(IO_SONAME) libtenon_io.so.$(VERSION))

# $1: the library, $2: its soname
define install_library
install -m 644 $(BUILD)/$1.a '$(ROOT)/lib'
install -m 755 $(BUILD)/$1.so '$(ROOT)/lib/$1.so.$(VERSION)'
ln -sf $1.so.$(VERSION) '$(ROOT)/lib/$2'
ln -sf $2 '$(ROOT)/lib/$1.so'
endef

# $1: the folder under lib/, $2: a file that has a template in .mk/
install_template = sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e 's|@VERSION@|$(VERSION)|' \
    -e 's|@LIBS@|$(STATIC_LIBS)|' -e 's|@IO_LIBS@|$(IO_LIBS)|' -e 's|@SONAME@|$(SONAME)|' \
    -e 's|@IO_SONAME@|$(IO_SONAME)|' .mk/$2.in >'$(ROOT)/lib/$1/$2'

.PHONY: install uninstall test-install
install: all $(BUILD)/tenon-bench ## install headers, libraries, package files and tenon-bench under PREFIX
	install -d '$(ROOT)/bin' '$(ROOT)/include/tenon' '$(ROOT)/lib/pkgconfig' '$(ROOT)/lib/cmake/Tenon'
	install -m 644 include/tenon.h '$(ROOT)/include'
	install -m 644 include/tenon/*.h '$(ROOT)/include/tenon'
	$(call install_library,libtenon,$(SONAME))
	$(call install_library,libtenon_io,$(IO_SONAME))
	install -m 755 $(BUILD)/tenon-bench '$(ROOT)/bin'
	$(call install_template,pkgconfig,tenon.pc)
	$(call install_template,pkgconfig,tenon-io.pc)
	$(call install_template,cmake/Tenon,TenonConfig.cmake)
	$(call install_template,cmake/Tenon,TenonConfigVersion.cmake)

uninstall: ## remove what `make install` put there
	rm -rf $(foreach path,$(INSTALLED),'$(ROOT)/$(path)')

test-install: all $(BUILD)/tenon-bench ## build the examples, and C++ and CMake programs, against a temporary install
	+@MAKE='$(MAKE)' CC='$(CC)' CXX='$(CXX)' MPI_FLAGS='$(MPI_CFLAGS) $(MPI_LIBS)' \
	    $(EXAMPLE_ENVIRONMENT) test/install/run.sh
