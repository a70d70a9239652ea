# Installing.

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(abspath $(PREFIX))
INSTALLED = bin/tenon-bench include/tenon.h include/tenon lib/pkgconfig/tenon.pc \
    $(addprefix lib/,libtenon.a libtenon.so $(SONAME) libtenon.so.$(VERSION))

.PHONY: install uninstall test-install
install: all $(BUILD)/tenon-bench ## install headers, libraries, tenon.pc and tenon-bench under PREFIX
	install -d '$(ROOT)/bin' '$(ROOT)/include/tenon' '$(ROOT)/lib/pkgconfig'
	install -m 644 include/tenon.h '$(ROOT)/include'
	install -m 644 include/tenon/*.h '$(ROOT)/include/tenon'
	install -m 644 $(BUILD)/libtenon.a '$(ROOT)/lib'
	install -m 755 $(BUILD)/libtenon.so '$(ROOT)/lib/libtenon.so.$(VERSION)'
	ln -sf libtenon.so.$(VERSION) '$(ROOT)/lib/$(SONAME)'
	ln -sf $(SONAME) '$(ROOT)/lib/libtenon.so'
	install -m 755 $(BUILD)/tenon-bench '$(ROOT)/bin'
	sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e 's|@VERSION@|$(VERSION)|' \
	    -e 's|@LIBS@|$(DEPENDENCY_LIBS)|' .mk/tenon.pc.in >'$(ROOT)/lib/pkgconfig/tenon.pc'

uninstall: ## remove what `make install` put there
	rm -rf $(foreach path,$(INSTALLED),'$(ROOT)/$(path)')

test-install: all $(BUILD)/tenon-bench ## build C and C++ programs against a temporary install
	+@MAKE='$(MAKE)' CC='$(CC)' CXX='$(CXX)' test/install/run.sh
