/* What lies beside an image in a NameNode's directory: other images, VERSION, and the image's .md5. */
#ifndef BS_NAMESPACE_NAME_DIRECTORY_H
#define BS_NAMESPACE_NAME_DIRECTORY_H

#include "namespace/container.h"

#include <pthread.h>
#include <stdatomic.h>

/* `given` itself, unless that is a directory: then the newest image there or in its current/. */
bs_status bs_choose_image(const char *given, char out[PATH_MAX], bs_error *err);

/* The pool id in the VERSION beside `image`, for the caller to free(). *out is NULL if there is no such file,
 * or if it is of another namespace. */
bs_status bs_read_pool_beside(const char *image, int64_t namespace_id, char **out, bs_error *err);

/* Hashing an image takes longer than loading its directories, so it has a thread of its own. */
typedef struct bs_md5_check {
    const bs_container *container;
    char expected[33];     /* In hex; "" if the image has no .md5. */
    pthread_mutex_t mutex; /* For joining the thread once. */
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;
    bs_status status;
    bs_error err;
} bs_md5_check;

/* Free *out even after a failure, and before the container is closed. */
bs_status bs_md5_check_start(const bs_container *container, bs_md5_check **out, bs_error *err);
/* Waits for the hash. A wrong MD5 explains any other failure, so it takes the place of `status`, which is
 * otherwise returned. Threads: any. */
bs_status bs_md5_check_wait(bs_md5_check *check, bs_status status, bs_error *err);
void bs_md5_check_free(bs_md5_check *check);

#endif
