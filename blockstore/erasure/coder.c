#include "erasure/coder.h"

#include <isa-l/erasure_code.h>
#include <string.h>

static void fill_cauchy(bs_erasure_matrix *matrix, int k, int m)
{
    for (int i = k; i < k + m; i++)
        for (int j = 0; j < k; j++)
            matrix->rows[i][j] = gf_inv((uint8_t)(i ^ j));
}

/* RS-LEGACY is a cyclic code. Column j holds the coefficients, lowest power first, of x^(m+j) modulo the
 * generator (x + 1)(x + 2)...(x + 2^(m-1)). */
static void fill_cyclic(bs_erasure_matrix *matrix, int k, int m)
{
    uint8_t generator[BS_GROUP_SIZE] = { 1 }, root = 1;
    for (int degree = 1; degree <= m; degree++, root = gf_mul(root, 2))
        for (int i = degree; i >= 0; i--)
            generator[i] = (uint8_t)(gf_mul(generator[i], root) ^ (i > 0 ? generator[i - 1] : 0));

    uint8_t remainder[BS_GROUP_SIZE] = { 0 };
    remainder[m - 1] = 1;
    for (int j = 0; j < k; j++) {
        uint8_t carry = remainder[m - 1];
        for (int i = m - 1; i >= 0; i--) {
            remainder[i] = (uint8_t)(gf_mul(generator[i], carry) ^ (i > 0 ? remainder[i - 1] : 0));
            matrix->rows[k + i][j] = remainder[i];
        }
    }
}

bool bs_erasure_matrix_init(bs_erasure_matrix *matrix, const bs_ec_policy *policy)
{
    if (!bs_erasure_policy_is_valid(policy))
        return false;
    int k = policy->data_units, m = policy->parity_units;
    *matrix = (bs_erasure_matrix){ 0 };
    for (int j = 0; j < k; j++)
        matrix->rows[j][j] = 1;
    if (strcasecmp(policy->codec, "rs") == 0)
        fill_cauchy(matrix, k, m);
    else if (strcasecmp(policy->codec, "rs-legacy") == 0)
        fill_cyclic(matrix, k, m);
    else if (strcasecmp(policy->codec, "xor") == 0 && m == 1)
        memset(matrix->rows[k], 1, (size_t)k);
    else
        return false;
    return true;
}

/* Lists the members of a set in ascending order, and returns their number. */
static int list_members(bs_member_set set, int out[BS_GROUP_SIZE])
{
    int count = 0;
    for (int member = 0; member < BS_GROUP_SIZE; member++)
        if (set >> member & 1)
            out[count++] = member;
    return count;
}

bool bs_erasure_coder_init(bs_erasure_coder *coder, const bs_ec_policy *policy, bs_member_set sources,
                           bs_member_set targets)
{
    bs_erasure_matrix matrix;
    int source[BS_GROUP_SIZE], target[BS_GROUP_SIZE];
    int k = list_members(sources, source), target_count = list_members(targets, target);
    if (!bs_erasure_matrix_init(&matrix, policy) || k != policy->data_units || (sources & targets) != 0)
        return false;

    /* The inverse of the sources' rows gives the data from the sources, and a target's row does the rest. */
    uint8_t square[BS_GROUP_SIZE * BS_GROUP_SIZE], inverse[BS_GROUP_SIZE * BS_GROUP_SIZE];
    uint8_t coefficients[BS_GROUP_SIZE * BS_GROUP_SIZE] = { 0 };
    for (int i = 0; i < k; i++)
        for (int j = 0; j < k; j++)
            square[i * k + j] = matrix.rows[source[i]][j];
    if (gf_invert_matrix(square, inverse, k) != 0)
        return false;
    for (int t = 0; t < target_count; t++)
        for (int i = 0; i < k; i++)
            for (int j = 0; j < k; j++)
                coefficients[t * k + j] ^= gf_mul(matrix.rows[target[t]][i], inverse[i * k + j]);
    coder->sources = sources;
    coder->targets = targets;
    ec_init_tables(k, target_count, coefficients, coder->tables);
    return true;
}

static int list_buffers(bs_member_set set, uint8_t *const members[BS_GROUP_SIZE], uint8_t *out[BS_GROUP_SIZE])
{
    int listed[BS_GROUP_SIZE], count = list_members(set, listed);
    for (int i = 0; i < count; i++)
        out[i] = members[listed[i]];
    return count;
}

void bs_erasure_coder_run(const bs_erasure_coder *coder, uint8_t *const members[BS_GROUP_SIZE], size_t size)
{
    uint8_t *sources[BS_GROUP_SIZE], *targets[BS_GROUP_SIZE];
    int k = list_buffers(coder->sources, members, sources);
    int target_count = list_buffers(coder->targets, members, targets);
    /* ISA-L does not write to the tables. */
    ec_encode_data((int)size, k, target_count, (uint8_t *)coder->tables, sources, targets);
}
