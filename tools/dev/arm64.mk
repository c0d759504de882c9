# Cross-compiles for arm64 against Debian's packages, which are unpacked under build/, and tests under qemu-user.
ARM64 := $(BUILD)/arm64
ARM64_SYSROOT := $(abspath $(ARM64)/sysroot)
ARM64_PACKAGES := libc6-dev liblmdb-dev libxxhash-dev libisal-dev libexpat1-dev libyajl-dev zlib1g-dev libbz2-dev \
	libzstd-dev liblz4-dev libsnappy-dev libprotobuf-c-dev libmd-dev libjansson-dev check libmicrohttpd-dev
ARM64_CC ?= aarch64-linux-gnu-gcc
ARM64_ENVIRONMENT := PKG_CONFIG_SYSROOT_DIR=$(ARM64_SYSROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_SYSROOT)/usr/share/pkgconfig
ARM64_TOOLS := CC='$(ARM64_CC) --sysroot=$(ARM64_SYSROOT)' AR=aarch64-linux-gnu-ar

.PHONY: arm64 check-arm64

$(ARM64)/sysroot.ok: tools/dev/arm64-sysroot
	$< $(ARM64_SYSROOT) $(ARM64_PACKAGES)
	@touch $@

arm64: $(ARM64)/sysroot.ok ## cross-compile the library and the command into build/arm64
	$(ARM64_ENVIRONMENT) $(MAKE) $(ARM64_TOOLS) BUILD=$(ARM64) all

check-arm64: $(ARM64)/sysroot.ok ## run the tests for arm64 under qemu-user, as root
	$(ARM64_ENVIRONMENT) tools/dev/arm64-run $(ARM64_SYSROOT) $(MAKE) $(ARM64_TOOLS) BUILD=$(ARM64)/tests \
		CPPFLAGS='$(CPPFLAGS) -include tools/dev/arm64-qemu.h' check
