/* Plugins and mappers, through the command and through a host of the shared library. */
#include "kit/volumes.h"

#define LARGE "-D example.large.size=1k"

static const char *example(void)
{
    make_volume("v");
    put_block("v", B, 1001, 1300);
    put_block("v", B + 1, 1002, 10);
    run_ok("blockstore scan v");
    return build_path("examples/example.so");
}

static void build_plugin(const char *name, const char *source, const char *provider)
{
    write_text("plugin.c", format("#include <blockstore/blockstore.h>\n#include <stdio.h>\n%s\n"
                                  "const bs_provider *bs_plugin_v1(void)"
                                  "{ static const bs_provider table[] = { { %s }, { 0 } }; return table; }",
                                  source, provider));
    run_ok("${CC:-cc} -shared -fPIC -I'%s' plugin.c -o %s", source_path("include"), name);
}

TEST(a_plugins_mapper_prints_output_and_counters_in_each_format)
{
    const char *map = format("blockstore map large --plugin %s " LARGE, example());
    ck_assert_str_eq(run_ok("%s", map), "block=" B_NAME "_1001 length=1300 text=large\n\n"
                                        "counter      value\n"
                                        "large.bytes   1300\n"
                                        "map.input        2\n"
                                        "map.output       1\n");
    ck_assert_str_eq(run_ok("%s --format csv", map), "output,counter,value\n"
                                                     "block=" B_NAME "_1001 length=1300 text=large,,\n"
                                                     ",large.bytes,1300\n,map.input,2\n,map.output,1\n");
    ASSERT_CONTAINS(run_ok("%s --json", map),
                    "{\"output\":\"block=" B_NAME
                    "_1001 length=1300 text=large\",\"counter\":null,\"value\":null}\n"
                    "{\"output\":null,\"counter\":\"large.bytes\",\"value\":1300}\n");
    run_result result = run("%s -D example.large.size=big", map);
    ck_assert_int_eq(result.status, 2);
    ASSERT_CONTAINS(result.err, "example.large.size");
}

TEST(the_same_plugin_runs_under_a_host_of_the_shared_library)
{
    const char *host = build_path("examples/host");
    ck_assert_str_eq(run_ok("%s large -D blockstore.plugins=%s " LARGE, host, example()),
                     "large.bytes 1300\nmap.input 2\nmap.output 1\n");
    ASSERT_CONTAINS(run_ok("readelf --dynamic %s", host), "libblockstore.so");
    ck_assert_ptr_null(strstr(run_ok("readelf --dynamic %s", build_path("blockstore")), "libblockstore.so"));
}

TEST(an_unknown_mapper_lists_those_of_all_plugins)
{
    build_plugin("one.so", "static const bs_mapper mapper;", "BS_SERVICE_MAPPER, \"one\", &mapper");
    build_plugin("two.so", "static const bs_mapper mapper;", "BS_SERVICE_MAPPER, \"two\", &mapper");
    run_result result =
        run("blockstore --plugin one.so map nothing --plugin %s -D blockstore.plugins=two.so", example());
    ck_assert_int_eq(result.status, 2);
    ASSERT_CONTAINS(result.err, "choose from count, identity, one, large, two,");
}

TEST(a_plugin_that_cannot_be_loaded_is_bad_usage_and_nothing_runs)
{
    make_volume("v");
    write_text("text.so", "text");
    run_ok("echo 'int other;' | ${CC:-cc} -shared -xc - -o other.so");
    static const char *const names[] = { "absent.so", "text.so", "other.so" };
    for (int i = 0; i < COUNT(names); i++) {
        run_result result = run("blockstore scan v --plugin %s", names[i]);
        ck_assert_int_eq(result.status, 2);
        ASSERT_CONTAINS(result.err, names[i]);
    }
    run_ok("test ! -e index");
}

TEST(a_mapper_that_fails_gives_exit_3_and_no_counters)
{
    example();
    build_plugin(
        "p.so",
        "static bs_status map(void *s, const void *item, bs_map_context *c, bs_error *err)"
        "{ bs_map_emit(c, &(int){ 258 }, err); return bs_error_set(err, BS_NOT_FOUND, 0, \"no luck\"); }"
        "static void put(const void *v, bs_output *out) { bs_write_i32(out, *(const int *)v); }"
        "static const bs_writable_type type = { .write = put };"
        "static const bs_mapper mapper = { .output_type = &type, .map = map };",
        "BS_SERVICE_MAPPER, \"p\", &mapper");
    run_result result = run("blockstore map p --plugin p.so --threads 1");
    ck_assert_int_eq(result.status, 3);
    ck_assert_str_eq(result.out, "00000102\n");
    ASSERT_CONTAINS(result.err, "no luck");
}

TEST(a_plugins_sink_hears_of_a_scan)
{
    example();
    build_plugin("p.so",
                 "static bs_status start(const bs_conf *c, void **s, bs_error *e) { return BS_OK; }"
                 "static bs_status put(void *s, const bs_metric *m, bs_error *e)"
                 "{ printf(\"%s %g\\n\", m->name, m->value); return BS_OK; }"
                 "static bs_status flush(void *s, bs_error *e) { return BS_OK; }"
                 "static void end(void *s) {}"
                 "static const bs_metrics_sink sink = { start, put, flush, end };",
                 "BS_SERVICE_METRICS, \"p\", &sink");
    ASSERT_CONTAINS(run_ok("blockstore scan --plugin p.so -D blockstore.metrics.sink=p"),
                    "blockstore_replica_bytes 1310\n");
}

TEST(identity_lists_the_data_files_of_the_given_volumes)
{
    example();
    make_volume("w");
    char *path = data_path(put_block("w", 7, 1, 1), 7);
    ck_assert_str_eq(run_ok("blockstore map identity w --quiet"), format("%s\n", temp_path(path)));
}

TEST(counting_tells_the_samples_checksums_and_chunk_sizes_apart)
{
    char *counts = run_ok("blockstore map count %s --format csv", source_path("tests/data/sample"));
    ASSERT_CONTAINS(counts, ",checksum.CRC32.replicas,1\n");
    ASSERT_CONTAINS(counts, ",checksum.CRC32C.replicas,15\n");
    ASSERT_CONTAINS(counts, ",checksum.NULL.replicas,1\n");
    ASSERT_CONTAINS(counts, ",chunk_size.60.replicas,1\n");
    ASSERT_CONTAINS(counts, ",state.RBW.replicas,2\n");
}

TEST(counting_goes_on_past_an_unreadable_meta_and_gives_exit_3)
{
    example();
    char *meta = meta_path(finalized_dir("v", B), B, 1001);
    run_ok("rm %s", meta);
    ASSERT_CONTAINS(run_ok("blockstore map count --format csv"), ",checksum.vanished.replicas,1\n");
    run_result result = run("mkdir %s && blockstore map count --format csv", meta);
    ck_assert_int_eq(result.status, 3);
    ASSERT_CONTAINS(result.out, meta);
    ASSERT_CONTAINS(result.out, ",checksum.CRC32C.replicas,1\n,checksum.unreadable.bytes,1300\n");
}

static void write_remark(const void *block, bs_output *out)
{
    bs_block_type.write(block, out);
    bs_write_text(out, "keep", 4);
}

TEST(show_prints_a_plugins_record_type_field_by_field)
{
    const char *plugin = example();
    bs_writable_type remark_type = { "com.example.Remark", sizeof(bs_block), write_remark };
    bs_store *store = open_store("index");
    ASSERT_OK(bs_store_attach(store, NULL, B,
                              &(bs_attachment){ "note", &remark_type, &(bs_block){ 7, 8, 9 } }, 1, &err));
    bs_store_close(store);
    ASSERT_CONTAINS(run_ok("blockstore show %d --plugin %s", B, plugin), "block=blk_7_9 length=8 text=keep");
    char *without = run_ok("blockstore show %d", B);
    ASSERT_CONTAINS(without, "com.example.Remark");
    ck_assert_ptr_null(strstr(without, "text=keep"));
}
