#include "write/synced_tail.h"
#include "write/truncation.h"

bool bs_synced_tail_save(const bs_write_files *files, uint32_t crc)
{
    bs_meta_header header = files->pair.header;
    if (header.type != BS_CHECKSUM_NULL && files->block.length % header.chunk_size != 0 &&
        bs_synced_tail_write(files->pair.meta_fd, (bs_synced_tail){ files->block.length, crc }) == 0)
        return true;
    bs_synced_tail_remove(files);
    return false;
}

void bs_synced_tail_remove(const bs_write_files *files)
{
    bs_synced_tail_write(files->pair.meta_fd, (bs_synced_tail){ 0 });
}

bs_status bs_synced_tail_restore(bs_write_files *files, bs_error *err)
{
    bs_synced_tail tail;
    BS_TRY(bs_pair_find_lost_tail(&files->pair, &tail, err));
    bs_truncation truncation = {
        .length = tail.length, .tail_crc = tail.crc, .crc_changes = true, .data.fd = -1, .meta.fd = -1
    };
    return tail.length > 0 ? bs_truncation_run(&truncation, files, err) : BS_OK;
}
