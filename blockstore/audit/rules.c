#include "audit/rules.h"

#include "index/record.h"

#include <string.h>

/* What all listings of a block say together. */
struct listing {
    int64_t genstamp, length, replication;
    const bs_ec_policy *policy;
    bool is_open;
};

static struct listing combine_listings(const bs_audit_block *block)
{
    struct listing all = { -1, -1 };
    BS_EACH (const bs_listing_row *, each, &block->listings) {
        const bs_listing_row *row = *each;
        all.genstamp = BS_MAX(all.genstamp, row->genstamp);
        all.length = BS_MAX(all.length, row->length);
        all.replication = BS_MAX(all.replication, row->replication);
        all.policy = row->policy != NULL ? row->policy : all.policy;
        all.is_open |= row->is_open;
    }
    return all;
}

static void describe_block(const bs_audit_rules *rules, bs_audit_block *block, const struct listing *listing)
{
    block->genstamp = listing->genstamp;
    block->is_striped = listing->policy != NULL;
    BS_EACH (const bs_judged_replica, replica, &block->replicas) {
        block->genstamp = BS_MAX(block->genstamp, replica->row->genstamp);
        block->is_striped |= replica->row->member >= 0;
    }
    block->policy = listing->policy != NULL ? listing->policy : block->is_striped ? rules->policy : NULL;
    /* The listing is out of date once a replica has a newer stamp. */
    block->length = listing->genstamp == block->genstamp && !listing->is_open ? listing->length : -1;

    bool has_newest = false, has_finalized = false;
    BS_EACH (const bs_judged_replica, replica, &block->replicas) {
        bool is_newest = replica->row->genstamp >= 0 && replica->row->genstamp == block->genstamp;
        has_newest |= is_newest;
        has_finalized |= is_newest && replica->row->state == BS_STATE_FINALIZED;
    }
    block->is_open = block->length < 0 && (has_newest ? !has_finalized : listing->is_open);
}

/* Brings together the copies of one member, within those one length, and within that one digest. */
static int compare_replicas(const void *left_replica, const void *right_replica)
{
    const bs_replica_row *left = ((const bs_judged_replica *)left_replica)->row,
                         *right = ((const bs_judged_replica *)right_replica)->row;
    if (left->member != right->member)
        return BS_COMPARE(left->member, right->member);
    return left->length != right->length ? BS_COMPARE(left->length, right->length)
                                         : strcmp(bs_replica_row_digest(left), bs_replica_row_digest(right));
}

/* Neighbours in that order. */
struct copies {
    bs_judged_replica *first, *end;
};

typedef bool is_same_fn(const bs_replica_row *left, const bs_replica_row *right);

static bool is_same_member(const bs_replica_row *left, const bs_replica_row *right)
{
    return left->member == right->member;
}

static bool is_same_length(const bs_replica_row *left, const bs_replica_row *right)
{
    return left->length == right->length;
}

static bool is_same_digest(const bs_replica_row *left, const bs_replica_row *right)
{
    return strcmp(bs_replica_row_digest(left), bs_replica_row_digest(right)) == 0;
}

/* Removes the first copy and those like it from `rest`, and returns them. */
static struct copies take_alike(struct copies *rest, is_same_fn *is_same)
{
    struct copies alike = { rest->first, rest->first + 1 };
    while (alike.end < rest->end && is_same(alike.first->row, alike.end->row))
        alike.end++;
    rest->first = alike.end;
    return alike;
}

struct vote {
    const bs_replica_row *winner; /* Of the values with the most votes, the highest. */
    bool is_tied;
};

/* Each node with a finalized copy that has no fault so far votes for its value. `rest` is not empty. */
static struct vote hold_vote(bs_audit_rules *rules, struct copies rest, is_same_fn *is_same)
{
    struct vote vote = { rest.first->row };
    for (int64_t most = -1; rest.first < rest.end;) {
        struct copies alike = take_alike(&rest, is_same);
        uint64_t mark = ++rules->last_mark;
        int64_t votes = 0;
        for (const bs_judged_replica *copy = alike.first; copy < alike.end; copy++)
            votes += copy->fault == BS_AUDIT_NONE && copy->row->state == BS_STATE_FINALIZED &&
                     bs_census_node_mark(copy->row->place->node, mark);
        if (votes >= most)
            vote = (struct vote){ alike.first->row, votes == most };
        most = BS_MAX(most, votes);
    }
    return vote;
}

/* For copies of the right length. One that has not been read has no digest, and counts as sound. */
static void judge_digests(bs_audit_rules *rules, struct copies copies)
{
    while (copies.first < copies.end && bs_replica_row_digest(copies.first->row)[0] == '\0')
        copies.first++;
    if (copies.first == copies.end)
        return;
    struct vote vote = hold_vote(rules, copies, is_same_digest);
    for (bs_judged_replica *copy = copies.first; copy < copies.end; copy++) {
        if (copy->fault == BS_AUDIT_NONE && !is_same_digest(copy->row, vote.winner))
            copy->fault = BS_AUDIT_DIGEST_MISMATCH;
        if (copy->fault != BS_AUDIT_NONE)
            copy->tie = BS_AUDIT_NONE;
        else if (vote.is_tied && copy->tie == BS_AUDIT_NONE)
            copy->tie = BS_AUDIT_DIGEST_MISMATCH;
    }
}

/* The members of a group differ by design, so only the copies of one id are compared. */
static void judge_copies(bs_audit_rules *rules, const bs_audit_block *block, struct copies rest)
{
    int64_t length = block->length;
    struct vote vote = { 0 };
    if (length >= 0 && block->is_striped)
        length = block->policy != NULL
                     ? bs_erasure_member_length(block->policy, length, BS_MAX(rest.first->row->member, 0))
                     : -1;
    if (length < 0) {
        vote = hold_vote(rules, rest, is_same_length);
        length = vote.winner->length;
    }
    while (rest.first < rest.end) {
        struct copies alike = take_alike(&rest, is_same_length);
        bool is_right = alike.first->row->length == length;
        for (bs_judged_replica *copy = alike.first; copy < alike.end; copy++) {
            if (copy->fault != BS_AUDIT_NONE)
                continue;
            if (!is_right)
                copy->fault =
                    copy->row->state == BS_STATE_FINALIZED ? BS_AUDIT_LENGTH_MISMATCH : BS_AUDIT_UNFINISHED;
            else if (vote.is_tied)
                copy->tie = BS_AUDIT_LENGTH_MISMATCH;
        }
        if (is_right)
            judge_digests(rules, alike);
    }
}

static void judge_replicas(bs_audit_rules *rules, bs_audit_block *block)
{
    BS_EACH (bs_judged_replica, replica, &block->replicas) {
        const bs_replica_row *row = replica->row;
        if (row->genstamp < 0 || bs_verdict_is_bad(row->verdict))
            replica->fault = BS_AUDIT_DAMAGED;
        else if (row->genstamp < block->genstamp)
            replica->fault = BS_AUDIT_STALE_GENSTAMP;
    }
    if (block->is_open || block->replicas.count == 0)
        return;
    BS_SORT(&block->replicas, compare_replicas);
    struct copies rest = { block->replicas.items, block->replicas.items + block->replicas.count };
    while (rest.first < rest.end)
        judge_copies(rules, block, take_alike(&rest, is_same_member));
}

/* Access is the last fault to be given, so that it hides no other. */
static void judge_access(bs_audit_block *block)
{
    BS_EACH (bs_judged_replica, replica, &block->replicas)
        if (replica->fault == BS_AUDIT_NONE && replica->row->is_denied)
            replica->fault = BS_AUDIT_ACCESS_DENIED;
}

enum {
    WITH_DENIED = 1,     /* Also count the replicas that may be sound, but could not be read. */
    WITHOUT_REMOVED = 2, /* Leave out the places that the options' `without` names. */
};

/* Copies on one node count once, and so do copies of one member. */
static int64_t count_sound(bs_audit_rules *rules, const bs_audit_block *block, unsigned flags)
{
    uint64_t mark = ++rules->last_mark;
    bs_member_set members = 0;
    int64_t nodes = 0;
    BS_EACH (const bs_judged_replica, replica, &block->replicas) {
        const bs_replica_row *row = replica->row;
        bool counts = replica->fault == BS_AUDIT_NONE ||
                      ((flags & WITH_DENIED) && replica->fault == BS_AUDIT_ACCESS_DENIED);
        if (!counts || ((flags & WITHOUT_REMOVED) && row->place->is_removed))
            continue;
        if (row->member < 0)
            nodes += bs_census_node_mark(row->place->node, mark);
        else if (row->length > 0)
            members |= 1U << row->member;
    }
    return nodes + __builtin_popcount(members);
}

/* How many sound replicas or members it takes to read the block; -1 for a group of unknown policy. A group
 * shorter than one stripe has fewer data members than its policy says. */
static int64_t count_needed(const bs_audit_block *block)
{
    const bs_ec_policy *policy = block->policy;
    if (policy == NULL)
        return block->is_striped ? -1 : 1;
    if (block->length >= 0)
        return bs_audit_block_data_members(block);
    int64_t seen = 1;
    BS_EACH (const bs_judged_replica, replica, &block->replicas) {
        const bs_replica_row *row = replica->row;
        if (row->length > policy->cell_size)
            return policy->data_units;
        if (row->length > 0 && row->member < policy->data_units)
            seen = BS_MAX(seen, row->member + 1);
    }
    return seen;
}

/* Whether the block has a tie, and would lose a copy that may be the right one. */
static bool loses_side_of_tie(const bs_audit_block *block)
{
    bool is_tied = false, loses_side = false;
    BS_EACH (const bs_judged_replica, replica, &block->replicas) {
        bs_audit_problem fault = replica->tie != BS_AUDIT_NONE ? replica->tie : replica->fault;
        is_tied |= replica->tie != BS_AUDIT_NONE;
        loses_side |= replica->row->place->is_removed &&
                      (fault == BS_AUDIT_LENGTH_MISMATCH || fault == BS_AUDIT_DIGEST_MISMATCH);
    }
    return is_tied && loses_side;
}

static bool has_removed_replica(const bs_audit_block *block)
{
    BS_EACH (const bs_judged_replica, replica, &block->replicas)
        if (replica->row->place->is_removed)
            return true;
    return false;
}

/* What the options' `without` would do to a block that is not lost already. */
static bs_audit_problem judge_removal(bs_audit_rules *rules, const bs_audit_block *block, int64_t needed,
                                      bool has_unnamed_fault)
{
    if (!has_removed_replica(block))
        return BS_AUDIT_NONE;
    if (loses_side_of_tie(block))
        return BS_AUDIT_MIGHT_BE_LOST;
    int64_t least = BS_MAX(needed, 1), sound_left = count_sound(rules, block, WITHOUT_REMOVED);
    int64_t most_left = count_sound(rules, block, WITHOUT_REMOVED | WITH_DENIED);
    if (sound_left == block->sound && most_left == count_sound(rules, block, WITH_DENIED))
        return BS_AUDIT_NONE;
    if (most_left < least)
        return BS_AUDIT_WOULD_BE_LOST;
    return sound_left < least || needed < 0 || has_unnamed_fault ? BS_AUDIT_MIGHT_BE_LOST : BS_AUDIT_NONE;
}

void bs_audit_rules_apply(bs_audit_rules *rules, bs_audit_block *block)
{
    struct listing listing = combine_listings(block);
    describe_block(rules, block, &listing);
    judge_replicas(rules, block);
    block->is_parity_checked = false;
    bool has_unnamed_fault =
        block->policy != NULL && !block->is_open && bs_parity_check(&rules->parity, block);

    judge_access(block);

    int64_t needed = count_needed(block);
    int64_t replication = listing.replication > 0 ? listing.replication : rules->replication;
    block->sound = count_sound(rules, block, 0);
    if (block->is_striped)
        block->wanted = block->policy != NULL ? needed + block->policy->parity_units : -1;
    else
        block->wanted = replication > 0 ? replication : -1;

    bs_problem_set problems = has_unnamed_fault ? BS_PROBLEM_BIT(BS_AUDIT_PARITY_MISMATCH) : 0;
    BS_EACH (const bs_judged_replica, replica, &block->replicas)
        problems |= BS_PROBLEM_BIT(bs_judged_replica_fault(replica));
    int64_t least = BS_MAX(needed, 1);
    if (!block->is_open && block->sound < least && count_sound(rules, block, WITH_DENIED) < least) {
        problems |= BS_PROBLEM_BIT(block->replicas.count == 0 ? BS_AUDIT_MISSING : BS_AUDIT_LOST);
    } else {
        if (!block->is_open && block->sound < block->wanted)
            problems |=
                BS_PROBLEM_BIT(block->is_striped ? BS_AUDIT_INCOMPLETE_GROUP : BS_AUDIT_UNDER_REPLICATED);
        problems |= BS_PROBLEM_BIT(judge_removal(rules, block, needed, has_unnamed_fault));
    }
    block->problems = problems & ~(BS_PROBLEM_BIT(BS_AUDIT_NONE) | BS_PROBLEM_BIT(BS_AUDIT_UNFINISHED));
}
