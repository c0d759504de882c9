#include "open_index.h"

static bs_status run(struct cli *cli)
{
    const char *volume = cli->arguments[0];
    bs_volume_options options = { sizeof options, .like = bs_call_option(cli->call, "like"),
                                  .pool = bs_call_option(cli->call, "pool") };
    TRY(open_index(cli, BS_OPEN_CREATE));
    bs_status status = bs_volume_create(volume, &options, &cli->err);
    TRY(status == BS_NOT_FOUND ? BS_INVALID : status);
    TRY(bs_store_add_volume(cli->store, volume, &cli->err));
    note(cli, "created the volume %s", volume);
    return BS_OK;
}

static const bs_option options[] = {
    { "like", "VOLUME",
      "take the cluster, node and pools of this volume, so that its DataNode accepts the new one" },
    { "pool", "ID", "the new pool's id; with --like, the one pool to take" },
    { NULL },
};

const struct command init_command = {
    .tool = {
        .name = "init",
        .summary = "Create a volume",
        .synopsis = "VOLUME",
        .description = "Creates a volume with layout -57 in an empty or absent directory, and tracks it. "
                       "Without --like, all such volumes get the same cluster id and, without --pool, the "
                       "same pool."
                       "\fExit status:"
                       "\n  0  created"
                       "\n  2  bad usage, or VOLUME was refused"
                       "\n  3  could not finish",
        .examples = "blockstore init /data/1\n"
                    "blockstore init /data/2 --like /data/1",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 1,
        .run = run_command,
    },
    .run = run,
};
