# `make help` lists the targets. CC, CPPFLAGS, CFLAGS, LDFLAGS and LDLIBS are yours to set.
VERSION := $(shell sed -n 's/.*define BS_VERSION "\(.*\)"/\1/p' include/blockstore/api.h)
SONAME := libblockstore.so.$(firstword $(subst ., ,$(VERSION)))

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PROTOC_C ?= protoc-c
BUILD ?= build

# The everyday goals use every core, unless you give -j. Others, such as `clean all`, must run in turn.
ifeq ($(MAKELEVEL)$(filter-out deps all demo check deb,$(MAKECMDGOALS)),0)
MAKEFLAGS += --jobs=$(shell nproc)
endif

LIBRARY_MODULES := lmdb libxxhash libisal expat yajl zlib libzstd liblz4 snappy libprotobuf-c libmd
# Debian has no pkg-config module for bzip2.
OTHER_LIBS := -lbz2 -ldl
COMMAND_MODULES := jansson
TEST_MODULES := check jansson
module_flags = $(shell $(PKG_CONFIG) --$(1) $(2) 2>/dev/null)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# Fortifying needs the optimiser, hides calls from the sanitizers, and yields to a level that is set already.
PREDEFINED = $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -dM -E -x c /dev/null | grep -ow '__OPTIMIZE__\|_FORTIFY_SOURCE')
FORTIFY = $(if $(SANITIZE)$(filter-out x__OPTIMIZE__,x$(PREDEFINED)),,-D_FORTIFY_SOURCE=2)
LANGUAGE := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -isystem $(BUILD)/generated \
	$(call module_flags,cflags,$(LIBRARY_MODULES) $(COMMAND_MODULES))
COMPILE = $(CC) $(LANGUAGE) $(PRIVATE_HEADERS) $(WARNINGS) $(SANITIZERS) -pthread -fPIC -fvisibility=hidden \
	-fno-semantic-interposition -fstack-protector-strong $(FORTIFY) -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZERS) -pthread -Wl,-z,relro,-z,now $(CFLAGS) $(LDFLAGS)
LIBRARY_LIBS = $(call module_flags,libs,$(LIBRARY_MODULES)) $(OTHER_LIBS) $(LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard $(1))))
GENERATED := $(BUILD)/generated/fsimage.pb-c
LIBRARY_OBJECTS := $(call objects,blockstore/*/*.c) $(GENERATED).o
COMMAND_OBJECTS := $(call objects,tools/blockstore/*.c tools/blockstore/*/*.c)

quiet = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;)

.DELETE_ON_ERROR:
.PHONY: all clean deps format help require-build

all: $(BUILD)/libblockstore.a $(BUILD)/libblockstore.so $(BUILD)/blockstore ## build the library and the command

# The command is compiled without the private headers, so it can use the public API only.
$(LIBRARY_OBJECTS): PRIVATE_HEADERS := -Iblockstore
$(COMMAND_OBJECTS): PRIVATE_HEADERS := -Itools/blockstore

$(BUILD)/obj/%.o: %.c | require-build
	@mkdir -p $(@D)
	$(call quiet,CC)$(COMPILE) -c $< -o $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: blockstore/namespace/%.proto | require-build
	@mkdir -p $(@D)
	$(call quiet,PROTO)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(GENERATED).o: $(GENERATED).c
	$(call quiet,CC)$(COMPILE) -w -c $< -o $@

# The generated header counts as a system header, so that it is not linted. -MMD leaves those out.
NAMESPACE_SOURCES := $(wildcard blockstore/namespace/*.c)
$(call objects,$(NAMESPACE_SOURCES)) $(NAMESPACE_SOURCES:%.c=$(BUILD)/tidy/%.ok): $(GENERATED).h

$(BUILD)/libblockstore.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(call quiet,AR)$(AR) rcs $@ $^

# It is never unloaded, since a thread that is stuck on a disk may return to it at any time.
$(BUILD)/libblockstore.so.$(VERSION): tools/package/exports.map $(LIBRARY_OBJECTS)
	$(call quiet,LINK)$(LINK) -shared -Wl,-z,nodelete,-soname,$(SONAME) -Wl,--version-script=$< \
		$(if $(SANITIZE),,-Xlinker -zdefs) $(LIBRARY_OBJECTS) $(LIBRARY_LIBS) -o $@

$(BUILD)/libblockstore.so: $(BUILD)/libblockstore.so.$(VERSION)
	@ln -sf $(<F) $(BUILD)/$(SONAME)
	@ln -sf $(SONAME) $@

# The command holds the whole library and exports its API, which is what plugins call.
$(BUILD)/blockstore: $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS)
	$(call quiet,LINK)$(LINK) -pie -rdynamic $^ $(call module_flags,libs,$(COMMAND_MODULES)) $(LIBRARY_LIBS) -o $@

deps: ## install the missing packages for building and testing
	@tools/dev/packages install build test

# Under -j, `make deps all` must install before it looks.
require-build: $(filter deps,$(MAKECMDGOALS))
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' PROTOC_C='$(PROTOC_C)' tools/dev/packages require build

C_FILES = $(shell find include blockstore tools tests docs -name '*.[ch]')

format: ## format all C in place
	clang-format -i $(C_FILES)

clean: ## remove everything built
	rm -rf build

help: ## show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "  %-14s %s\n", $$1, $$2 }'
	@echo 'Variables: BUILD=dir  V=1  WERROR=1  SANITIZE=address,undefined|thread  ONLY=part-of-a-test-name'
	@echo '           PREFIX=/usr/local  LIBDIR=dir  DESTDIR=dir  FUZZ_SECONDS=60'

include $(wildcard tests/*.mk tests/*/*.mk tools/*/*.mk docs/examples/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
