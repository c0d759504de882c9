# Installing and packaging. docs/installing.md is their manual.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions

pass = $(foreach name,$(1),$(name)='$($(name))')
INSTALL_FILES = $(call pass,BUILD VERSION SONAME LIBRARY_MODULES DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR \
	DATADIR UNITDIR ZSHDIR) tools/package/files
SOURCES = $(wildcard Makefile LICENSE *.md .ci .clang-* .gitignore .ruff.toml) blockstore include tools tests docs

.PHONY: check-deb check-install check-portable check-rhel8 check-rpm deb deps-packages dist install portable \
	rpm uninstall

install: all ## install under PREFIX
	@$(INSTALL_FILES) install

uninstall: ## remove what install put under PREFIX
	@$(INSTALL_FILES) uninstall

dist: ## pack the sources as build/blockstore-VERSION.tar.gz
	@mkdir -p $(BUILD)
	tar --create --use-compress-program='gzip -9n' --file=$(BUILD)/blockstore-$(VERSION).tar.gz \
		--sort=name --owner=0 --group=0 --numeric-owner --mode=go=u,go-w --exclude=__pycache__ \
		--transform='s,^,blockstore-$(VERSION)/,S' $(SOURCES)

# `make deps rpm` and the like also install the tools that the goal needs.
PACKAGE_GROUPS = $(if $(filter rpm check-rpm,$(MAKECMDGOALS)),rpm) $(if $(filter deb check-deb,$(MAKECMDGOALS)),deb) \
	$(if $(filter check-deb check-install,$(MAKECMDGOALS)),package)
deps: deps-packages
deps-packages:
	@tools/dev/packages install $(PACKAGE_GROUPS)

deb: all ## build build/blockstore_VERSION_ARCH.deb
	@tools/dev/packages require deb
	+@$(call pass,BUILD VERSION SONAME MAKE) tools/package/deb

check-deb: deb ## run lintian on the Debian package
	@tools/dev/packages require package
	lintian --fail-on error,warning $(BUILD)/blockstore_$(VERSION)_*.deb

rpm: dist require-build ## build build/blockstore-VERSION-1.ARCH.rpm, with its -devel and source RPMs
	@tools/dev/packages require rpm
	@$(call pass,BUILD VERSION) MODULES='$(LIBRARY_MODULES) $(COMMAND_MODULES)' tools/package/rpm

check-rpm: all rpm ## compare the RPMs with what install installs
	+@$(call pass,BUILD VERSION MAKE) tools/package/check-rpm

PORTABLE = $(BUILD)/blockstore-$(VERSION)-linux-$(shell uname -m).tar.gz

portable: ## build an archive that runs on RHEL 8 or later with no root and no packages
	@$(call pass,BUILD MAKE PORTABLE) tools/package/portable

check-portable: portable ## run that archive where there is nothing but glibc 2.28
	@$(call pass,BUILD PORTABLE) tools/package/check-portable

check-rhel8: require-build ## build and test with the compiler, glibc and libraries of RHEL 8
	@$(call pass,BUILD) tools/package/check-rhel8

check-install: all ## stage an install, and use it as a programmer and an operator would
	@tools/dev/packages require package
	+@$(call pass,BUILD VERSION SONAME MAKE CC CXX PKG_CONFIG) tools/package/check-install
