/* A half is a data file with no meta beside it, or a meta with no data file. Whether it is `missing-meta`,
 * `orphan-meta`, `torn` or part of a `split-pair` is known only once every directory has been listed. So:
 *
 * 1. Each listing puts its halves into a table, in place of those that the directory had before.
 * 2. The survey of each volume adds the files in lost+found that may belong to those (lost_found.h).
 * 3. bs_check_halves() pairs them by id, and reports each pair and each half that is left.
 *
 * A watch keeps one table for all its checks, so a check of one directory knows the halves in the rest. */
#ifndef BS_CHECK_HALVES_H
#define BS_CHECK_HALVES_H

#include "check/recheck.h"

typedef struct bs_half {
    bs_block_file file; /* For a file with no name of its own, the id and the kind that its match implies. */
    char *lost_name;    /* The name of such a file, like "#1234"; or NULL. Owned. */
    int64_t size;
    uint64_t fingerprint;
    bool is_recent;  /* The file or its directory was recent when it was listed. */
    bool was_paired; /* A check has paired it since it was listed. */
} bs_half;

/* The halves of one directory. */
typedef struct bs_half_dir {
    bs_dir_ref place;        /* The path is a finding's `directory`. Owned. */
    bs_block_tree_kind kind; /* BS_TREE_NONE in lost+found, where the pool is not known. */
    char pool[BS_NAME_SIZE];
    uint64_t sequence; /* Of two listings of a directory, the later has the higher. */
    BS_ARRAY(bs_half) halves;
} bs_half_dir;

/* A zeroed table is empty. During a check, the check's lock guards it. */
typedef struct bs_halves {
    BS_ARRAY(bs_half_dir) directories;
    uint64_t last_sequence;
    bs_set matched, unmatched; /* Fingerprints of the data files and metas whose CRCs have been compared. */
} bs_halves;

typedef struct bs_half_ref {
    const bs_half_dir *directory;
    bs_half *half;
    bool is_paired;
} bs_half_ref;

typedef BS_ARRAY(bs_half_ref) bs_half_refs;

/* `is_stable` is as in the directory's listing. */
bs_status bs_half_dir_add(bs_half_dir *directory, bs_block_file file, const struct stat *info, bool is_stable,
                          bs_error *err);
void bs_half_dir_free(bs_half_dir *directory);

/* Moves `directory` into the check's table, if it has any halves. Free it afterwards in any case. */
bs_status bs_halves_put(bs_check *check, bs_half_dir *directory, bs_error *err);
/* Drops the halves of `directories`, which is sorted, before they are listed again. */
void bs_halves_drop(bs_halves *table, const bs_dir_set *directories);
void bs_halves_drop_lost(bs_halves *table);
void bs_halves_clear(bs_halves *table);

/* Lists the halves on the check's volumes, by id. The references last until the table changes. */
bs_status bs_halves_list(bs_check *check, bs_half_refs *out, bs_error *err);
/* Whether a DataNode would look at the half: it lies in finalized/ or rbw/. */
bool bs_half_is_loaded(const bs_half_ref *ref);
/* A finding at the half, with no problem yet. */
bs_finding_data bs_half_finding(const bs_check *check, const bs_half_ref *ref, char name[BS_BLOCK_NAME_SIZE]);

bs_status bs_check_halves(bs_check *check, bs_error *err);

#endif
