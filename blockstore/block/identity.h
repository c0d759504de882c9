/* A file's identity tells it from a copy, and from itself before a write. */
#ifndef BS_BLOCK_IDENTITY_H
#define BS_BLOCK_IDENTITY_H

#include "base/fs.h"

#include <stdbool.h>

/* A rename, a new hard link and a change of mode or owner leave both fields as they are. The device number is
 * left out, since it can differ after a reboot. */
typedef struct bs_file_identity {
    int64_t modified_ms;
    uint32_t inode; /* A hash of the inode's number and birth time. 0 when it is not known. */
} bs_file_identity;

static inline bool bs_file_identity_equals(bs_file_identity left, bs_file_identity right)
{
    return left.inode == right.inode && left.modified_ms == right.modified_ms;
}

/* A stat that also gives the identity. A link is not followed, and the path "" means `at` itself.
 * Returns a negated errno. */
int bs_file_identify(int at, const char *path, struct stat *info, bs_file_identity *out);

/* Both fields in one number, which is 0 only for an identity that is not known. */
uint32_t bs_file_identity_hash(bs_file_identity identity);

#endif
