# Programs that are compiled against the released headers, and run on today's shared library by
# tests/cli/released_test.c.
RELEASED := $(BUILD)/released
RELEASED_PROGRAMS := $(addprefix $(RELEASED)/,first host tour interface)
COMPILE_ALONE = $(LINK) -std=c11 -D_GNU_SOURCE -O0 -w
ON_SHARED_LIBRARY = -L$(BUILD) -lblockstore -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/run-tests: | $(RELEASED_PROGRAMS) $(RELEASED)/example.so $(RELEASED)/current-interface

$(RELEASED)/sources.ok: tests/data/released/88b8e2f.tar.gz tests/compat/tour.c tests/compat/interface.c | require-build
	@mkdir -p $(@D)
	@tar -xzf $< -C $(@D) && touch $@

$(RELEASED_PROGRAMS): $(RELEASED)/%: $(RELEASED)/sources.ok | $(BUILD)/libblockstore.so
	$(call quiet,CC)$(COMPILE_ALONE) -I$(RELEASED)/include \
		$(or $(wildcard tests/compat/$*.c),$(RELEASED)/docs/examples/$*.c) $(ON_SHARED_LIBRARY) -o $@

$(RELEASED)/example.so: $(RELEASED)/sources.ok
	$(call quiet,CC)$(COMPILE_ALONE) -I$(RELEASED)/include -shared -fPIC $(RELEASED)/docs/examples/plugin.c -o $@

$(RELEASED)/current-interface: tests/compat/interface.c $(wildcard include/blockstore/*.h) | $(RELEASED_PROGRAMS)
	$(call quiet,CC)$(COMPILE_ALONE) -Iinclude $< $(ON_SHARED_LIBRARY) -o $@
