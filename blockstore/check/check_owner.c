/* `wrong-owner`: whether the volume's owner, who is the DataNode's user, may use a file or a directory. */
#include "check/check.h"
#include "check/denials.h"

#include <grp.h>
#include <pwd.h>

enum {
    MAX_GROUPS = 1024,
    PASSWD_BUFFER_SIZE = 16384,
    TO_GROUP = 3, /* Shifts of a mode's bits from the owner's place. */
    TO_OTHERS = 6,
};

/* A user who is unknown here, as on a disk from another machine, is taken to have the volume's group. */
static bool look_up_membership(const bs_layout *volume, gid_t group)
{
    char buffer[PASSWD_BUFFER_SIZE];
    struct passwd entry, *user = NULL;
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    if (getpwuid_r(volume->owner, &entry, buffer, sizeof buffer, &user) != 0 || user == NULL)
        return group == volume->group;
    if (getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
        return true;
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0;
}

/* The look-up may go over the network, so the check keeps each answer. */
static bool is_member(bs_check *check, const bs_layout *volume, gid_t group)
{
    uint64_t key = bs_fingerprint(volume->owner, group);
    pthread_mutex_lock(&check->lock);
    bool is_in_group = bs_set_has(&check->members, key);
    if (!is_in_group && !bs_set_has(&check->non_members, key)) {
        is_in_group = look_up_membership(volume, group);
        (void)bs_set_add(is_in_group ? &check->members : &check->non_members, key);
    }
    pthread_mutex_unlock(&check->lock);
    return is_in_group;
}

static bool has_access(bs_check *check, const bs_layout *volume, const bs_finding_data *where,
                       const struct stat *info, mode_t needed)
{
    char path[PATH_MAX];
    if (info->st_uid == volume->owner)
        return (info->st_mode & needed) == needed;
    bool group_may = (info->st_mode << TO_GROUP & needed) == needed;
    bool others_may = (info->st_mode << TO_OTHERS & needed) == needed;
    if (group_may == others_may || is_member(check, volume, info->st_gid))
        return group_may;
    /* With an ACL, the group's bits are the most that any of its entries grants. */
    return others_may || bs_fs_has_acl(bs_finding_path(where, path)) != 0;
}

bs_status bs_check_owner(bs_check *check, const bs_tracked_volume *volume, bs_finding_data where,
                         const struct stat *info, mode_t needed, bs_error *err)
{
    const bs_layout *layout = &volume->layout;
    if (layout->owner == 0 || has_access(check, layout, &where, info, needed))
        return BS_OK;

    char path[PATH_MAX];
    uint64_t access = bs_fingerprint(bs_fingerprint(info->st_uid, info->st_gid), info->st_mode);
    bs_block_tree tree = bs_layout_tree_of(layout, where.directory);
    /* A store that runs as root makes a file first, and gives it to the owner next. */
    bs_pending_finding pending = { where.volume, bs_block_tree_is_live(&tree) ? where.directory : NULL,
                                   where.block.id, bs_fingerprint_text(access, bs_finding_path(&where, path)),
                                   bs_is_recent(info) };
    bool is_confirmed;
    BS_TRY(bs_confirm_or_defer(check, &pending, &is_confirmed, err));
    where.problem = BS_PROBLEM_WRONG_OWNER;
    where.ownership =
        &(bs_access_fault){ layout->owner, layout->group, needed, info->st_uid, info->st_gid, info->st_mode };
    if (!is_confirmed)
        return BS_OK;
    bs_job_add_finding(check->scan.job, &where);
    bool hides_replicas = S_ISDIR(info->st_mode) ? !has_access(check, layout, &where, info, S_IRUSR | S_IXUSR)
                                                 : where.has_block;
    return hides_replicas ? bs_denials_add(check, &where, err) : BS_OK;
}
