#include "unit/namespace/images.h"

static void save_small_image(const char *path)
{
    struct builder builder = small_namespace();
    save_image(&builder, path);
}

static const struct {
    const char *arguments, *output;
} listings[] = {
    { "/striped /logs/open.log",
      "mode  owner  group   length  modified              replication  policy        open   path            "
      "blocks\n"
      "0644  alice  staff      513  2026-09-21T18:46:28Z            3  -             true   /logs/open.log  "
      "blk_1073741827_1003 blk_1073741828_1004\n"
      "0644  alice  staff  1572864  2026-09-21T18:46:29Z            -  RS-3-2-1024k  false  /striped        "
      "blk_-9223372036854775792_1005\n" },
    { "--json /striped",
      "{\"path\":\"/striped\",\"length\":1572864,\"owner\":\"alice\",\"group\":\"staff\",\"mode\":\"0644\","
      "\"modified\":\"2026-09-21T18:46:29Z\",\"replication\":null,\"policy\":\"RS-3-2-1024k\",\"open\":false,"
      "\"encrypted\":false,\"blocks\":[{\"id\":-9223372036854775792,\"name\":\"blk_-9223372036854775792\","
      "\"genstamp\":1005,\"length\":1572864}]}\n" },
    { "--format csv /logs/app.log",
      "path,length,owner,group,mode,modified,replication,policy,open,encrypted,blocks\n"
      "/logs/app.log,519,alice,staff,0644,2026-09-21T18:46:27Z,3,,false,false,"
      "\"blk_1073741825_1001 blk_1073741826_1002\"\n" },
    { "--fields length,path",
      " length  path\n    519  /logs/app.log\n    513  /logs/open.log\n1572864  /striped\n" },
};

TEST_EACH(files_prints_each_format, COUNT(listings))
{
    save_small_image("image");
    run_result result = run("blockstore files --image image %s", listings[row].arguments);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.out, listings[row].output);
    ASSERT_CONTAINS(result.err, "as of transaction 77, in image");
    run_ok("test ! -e index");
}

static const struct {
    const char *format, *output;
} odd_names[] = {
    { "table", "path                   length\n/=1,\"\\x1b[2J\\x0aé\\xff       0\n" },
    { "csv", "path,length\n\"/=1,\"\"\\x1b[2J\\x0aé\\xff\",0\n" },
    { "json", "{\"path\":\"/=1,\\\"\\u001B[2J\\n\\u00E9\\\\xff\",\"length\":0}\n" },
};

TEST_EACH(a_name_stays_text, COUNT(odd_names))
{
    struct builder builder = { 0 };
    add_directory(&builder, ROOT, "");
    add_file(&builder, &(struct built_file){ FREE_INODE, "=1,\"\033[2J\né\xff" });
    add_children(&builder, ROOT, INODES(FREE_INODE));
    save_image(&builder, "image");
    ck_assert_str_eq(
        run_ok("blockstore files --image image --fields path,length --format %s", odd_names[row].format),
        odd_names[row].output);
}

/* Each begins with `image` and its .md5, and goes on to run `files --image $I`. */
static const struct {
    const char *setup;
    int status;
    const char *message;
} inputs[] = {
    { "I=image", 0, "in image" },
    { "I=image; rm image.md5", 0, "in image" },
    { "I=image; sed -i 's/^/\\xef\\xbb\\xbf/; s/.*/\\U&\\r/' image.md5", 0, "in image" },
    { "I=image; iconv -t UTF-16 image.md5 > 16 && mv 16 image.md5", 0, "in image" },
    { "I=image; sed -i s/app.log/app.lot/ image", 1, "image is damaged: its MD5 is" },
    { "I=image; sed -i 's|app.log|app/log|' image", 1, "its MD5 is" },
    { "I=image; : > image.md5", 1, "image.md5 does not begin with the 32 hex digits" },
    { "I=image; truncate -s -1 image", 1, "may be cut short" },
    { "I=nn; mkdir -p nn/current; cp image nn/current/fsimage_0000000000000000077;"
      "touch "
      "nn/current/"
      "{fsimage_0000000000000000009,fsimage.ckpt_0000000000000000099,fsimage_0000000000000000099.md5}",
      0, "in nn/current/fsimage_0000000000000000077" },
    { "I=nn/; mkdir nn; cp image nn/fsimage_77; touch nn/fsimage_9", 0, "in nn/fsimage_77" },
    { "I=nn; mkdir nn; cp image nn/fsimage_77; touch nn/fsimage_78", 1,
      "nn/fsimage_78 is damaged: it is empty" },
    { "I=nn; mkdir nn; cp image nn/fsimage_rollback_77; touch nn/fsimage_9", 0, "in nn/fsimage_rollback_77" },
    { "I=nn; mkdir nn; cp image nn/fsimage_77; touch nn/fsimage_rollback_9", 0, "in nn/fsimage_77" },
    { "I=.", 2, ". holds no fsimage_" },
    { "I=absent", 2, "cannot read absent" },
    { "I=image.md5", 2, "image.md5 is not an fsimage" },
    { "I=image.gz; gzip image", 2, "is a gzip file" },
    { "I=fifo; mkfifo fifo", 2, "not a regular file" },
    { "I=edits; printf '\\xff\\xff\\xff\\xbd\\0\\0\\0\\0' > edits", 2, "seems to be an edit log" },
    { "I=old; printf '\\xff\\xff\\xff\\xd1\\0\\0\\0\\0' > old", 3, "layout -47, from before Hadoop 2.4" },
    { "I='image /logs /gone'", 1, "has no /gone" },
    { "I='image logs'", 2, "not an absolute path" },
};

TEST_EACH(files_takes_an_image_or_says_why_not, COUNT(inputs))
{
    save_small_image("image");
    run_result result =
        run("md5sum -b image > image.md5; %s; blockstore files --json --image $I", inputs[row].setup);
    ASSERT_CONTAINS(result.err, inputs[row].message);
    ck_assert_int_eq(result.status, inputs[row].status);
    bool lists = result.status == 0 || strstr(inputs[row].setup, "/logs") != NULL;
    ck_assert_int_eq(strstr(result.out, "/logs/app.log") != NULL, lists);
}

TEST(files_fails_when_its_output_does)
{
    save_small_image("image");
    run_result result = run("blockstore files --image image > /dev/full");
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.err, "cannot write the output");
}

TEST(the_blocks_of_files_can_be_piped_to_show)
{
    run_ok("cp -R %s/* . && blockstore scan dn1", source_path("tests/data/cluster"));
    run_result shown = run("blockstore files --image name --fields blocks /warehouse | blockstore show "
                           "--json - | jq -r .name | sort");
    ck_assert_str_eq(shown.out, run_ok("find dn1 -name 'blk_-*[0-9]' -printf '%%f\\n' | sort"));
    ck_assert_str_ne(shown.out, "");
}

TEST(an_image_knows_its_pool_from_the_version_beside_it)
{
    run_ok("cp -R %s .", source_path("tests/data/cluster/name"));
    bs_image *image = open_image_at("name");
    const bs_image_info *info = bs_image_get_info(image);
    ck_assert_str_eq(format("%s\n", info->pool),
                     run_ok("ls %s | grep BP-", source_path("tests/data/cluster/dn1/current")));
    ASSERT_CONTAINS(read_file("name/current/VERSION", NULL),
                    format("namespaceID=%jd\n", (intmax_t)info->namespace_id));
    ck_assert(info->has_md5);
    bs_image_close(image);

    run_ok("sed -i s/namespaceID=/namespaceID=1/ name/current/VERSION");
    image = open_image_at("name");
    ck_assert_ptr_null(bs_image_get_info(image)->pool);
    bs_image_close(image);
}
