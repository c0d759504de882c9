/* `make check-arm64` compiles this before each file, for the two ways in which qemu-user 7.2 differs from
 * Linux under the index. */
#include <sys/mman.h>

/* It reports success and loads nothing. The index then reads its pages as it does on older kernels. */
#undef MADV_POPULATE_READ

/* It cannot map a file at a size beyond that of the memory. */
#define BS_DEFAULT_MAP_SIZE (1 << 30)
