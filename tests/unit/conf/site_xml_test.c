#include "kit/faults.h"
#include "unit/conf/fixture.h"

#include <errno.h>
#include <unistd.h>

#define INCLUDE(href) "<xi:include href='" href "'/>"
#define INCLUDE_OR(href, fallback)                                                                           \
    "<xi:include href='" href "'><xi:fallback>" fallback "</xi:fallback></xi:include>"
#define FINAL(inside) "<property><name>k</name>" inside "<final>true</final></property>"

static bs_status load_text(bs_conf *conf, const char *xml)
{
    write_text("etc/site.xml", xml);
    return bs_conf_load(conf, "etc/site.xml", &warning_log, &err);
}

static const struct {
    const char *properties, *value;
} sites[] = {
    { PROPERTY("k", "1") PROPERTY("k", "2"), "2" },
    { PROPERTY("\n k ", " 1 "), " 1 " },
    { PROPERTY("k", "a&amp;&#x42;<![CDATA[<c>]]><!-- d -->e"), "a&B<c>e" },
    { PROPERTY("k", "1") PROPERTY("k", "") "<property><name>k</name></property>", "1" },
    { PROPERTY("k", "1") "<property name='k' value=''/>", "" },
    { "<property name='x' value='1'><value>2</value><name>k</name></property>", "2" },
    { "<property><name>k</name><description>d<b/></description><value>1</value><tag>t</tag></property>",
      "1" },
    { "<property><value>1</value></property><name>k</name><value>2</value>", "(unset)" },
    { "<!--" PROPERTY("k", "1") "-->", "(unset)" },
    { SITE(PROPERTY("k", "1")), "1" },
    { FINAL("<value>1</value>") PROPERTY("k", "2"), "1" },
    { "<property name='k' value='1' final='true'/>" PROPERTY("k", "2"), "1" },
    { "<property name='k' value='1'><final> true</final></property>" PROPERTY("k", "2"), "2" },
    { FINAL("") PROPERTY("k", "2"), "(unset)" },
    { PROPERTY("k", "1") FINAL("") PROPERTY("k", "2"), "1" },
    { PROPERTY("dfs.blocksize", "1") PROPERTY("dfs.block.size", "2") PROPERTY("k", "${dfs.blocksize}"), "2" },
    { PROPERTY("k", "1") INCLUDE("more/outer.xml"), "inner" },
    { INCLUDE("more/outer.xml") INCLUDE("more/outer.xml") PROPERTY("k", "1"), "1" },
    { INCLUDE("file:etc/more/outer.xml"), "inner" },
    { INCLUDE_OR("more/outer.xml", PROPERTY("k", "fallback") INCLUDE("absent.xml")), "inner" },
    { INCLUDE_OR("absent.xml", PROPERTY("k", "fallback")), "fallback" },
    { INCLUDE_OR("absent.xml", INCLUDE("more/outer.xml")), "inner" },
    { INCLUDE_OR("absent.xml", "") PROPERTY("k", "1"), "1" },
};

TEST_EACH(a_site_file_means_what_it_means_to_hadoop, COUNT(sites))
{
    write_text("etc/more/outer.xml", SITE(INCLUDE("more/inner.xml")));
    write_text("etc/more/inner.xml", PROPERTY("k", "inner"));
    bs_conf *conf = conf_with(NULL);
    ASSERT_OK(load_text(conf, format(SITE("%s"), sites[row].properties)));
    ck_assert_str_eq(conf_value(conf, "k"), sites[row].value);
}

static const char *const url_prefixes[] = { "", "file:", "file://", "file://localhost" };

TEST_EACH(an_include_may_be_absolute, COUNT(url_prefixes))
{
    write_text("other.xml", SITE(PROPERTY("k", "1")));
    bs_conf *conf = conf_with(NULL);
    ASSERT_OK(load_text(conf, format(SITE(INCLUDE("%s%s")), url_prefixes[row], temp_path("other.xml"))));
    ck_assert_str_eq(conf_value(conf, "k"), "1");
}

TEST(final_overrides_later_files_with_a_warning_but_not_bs_conf_set)
{
    write_text("etc/core-site.xml",
               SITE(FINAL("<value>core</value>") PROPERTY("a", "core") PROPERTY("b", "core")));
    write_text("etc/hdfs-site.xml",
               SITE(PROPERTY("k", "core") "\n" PROPERTY("k", "hdfs") PROPERTY("a", "hdfs")));
    bs_conf *conf = conf_with("b=set", "all=${k} ${a} ${b}", NULL);
    ASSERT_OK(bs_conf_load_directory(conf, "etc", &warning_log, &err));
    ck_assert_str_eq(conf_value(conf, "all"), "core hdfs set");
    ck_assert_str_eq(warnings, "etc/hdfs-site.xml:2: ignoring k, which is already final; -D overrides it\n");
    ASSERT_OK(bs_conf_set(conf, "k", "set", &err));
    ck_assert_str_eq(conf_value(conf, "k"), "set");

    ASSERT_OK(bs_conf_load_directory(conf, ".", NULL, &err));
    ASSERT_STATUS(bs_conf_load_directory(conf, "absent", NULL, &err), BS_NOT_FOUND);
    ASSERT_STATUS(bs_conf_load_directory(conf, "etc/core-site.xml", NULL, &err), BS_NOT_FOUND);
}

TEST(a_bad_value_is_traced_to_its_line)
{
    int64_t value;
    bs_conf *conf = conf_with(NULL);
    ASSERT_OK(load_text(conf, SITE("\n\n" PROPERTY("k", "lots"))));
    ASSERT_STATUS(bs_conf_get_bytes(conf, "k", 0, &value, &err), BS_INVALID);
    ck_assert_str_eq(err.message, "etc/site.xml:3: k: 'lots' is not a size");
}

static const char *const ways_to_save[] = {
    "cat",
    "sed '1s/^/\\xef\\xbb\\xbf/'",
    "sed 's/$/\\r/'",
    "tr '\\n' '\\r'",
    "sed 1d",
    "sed 's/UTF-8/UTF-16/; s/$/\\r/' | iconv -f UTF-8 -t UTF-16",
    "sed 's/UTF-8/UTF-16/' | iconv -f UTF-8 -t UTF-16BE",
    "sed 's/UTF-8/ISO-8859-1/' | iconv -c -f UTF-8 -t ISO-8859-1 || true",
};

TEST_EACH(a_site_file_reads_the_same_however_it_was_saved, COUNT(ways_to_save))
{
    write_text("clean.xml",
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<?xml-stylesheet type=\"text/xsl\" href=\"configuration.xsl\"?>\n"
               "<!-- 数据目录, каталоги, مجلدات 🐘 -->\n" SITE(
                   PROPERTY("dfs.datanode.data.dir", "\n\t[SSD]/données/1,\n\t/data/2\n\t/data/3,\n")) "\n");
    run_ok("(%s) <clean.xml >saved.xml", ways_to_save[row]);
    bs_list list;
    bs_conf *conf = conf_with(NULL);
    ASSERT_OK(bs_conf_load(conf, "saved.xml", NULL, &err));
    ASSERT_OK(bs_conf_get_data_dirs(conf, &list, &err));
    ck_assert_str_eq(join_list(&list), "/données/1|/data/2|/data/3");
}

static const struct {
    const char *xml, *message, *hint;
} faults[] = {
    { "", "etc/site.xml:1: malformed XML", "empty or cut short" },
    { "<configuration>\n<property>\n</configuration>",
      "etc/site.xml:3: malformed XML at column 3: mismatched tag" },
    { SITE(PROPERTY("k", "a & b")), "etc/site.xml:1: malformed XML", "&amp;" },
    { SITE("<!-- caf\xe9 -->"), "etc/site.xml:1: malformed XML", "UTF-8" },
    { "<?xml version='1.0' encoding='none'?><configuration/>", "unknown encoding", "UTF-8" },
    { "<?xml version='1.0' encoding='utf8'?>\n<!-- \xe9 -->",
      "etc/site.xml:2: the file declares the encoding utf8, but byte 44 is not in it", "UTF-8" },
    { "\n<?xml version='1.0'?><configuration/>", "etc/site.xml:2: malformed XML", "before <?xml" },
    { "<project/>", "etc/site.xml:1: expected <configuration>, found <project>" },
    { SITE("<property>\n" PROPERTY("k", "1") "</property>"),
      "etc/site.xml:2: a <property> begins inside that of line 1" },
    { SITE("\n" INCLUDE("absent.xml")), "etc/site.xml:2: cannot include etc/absent.xml", "<fallback/>" },
    { SITE(INCLUDE_OR("broken.xml", "")), "etc/broken.xml:2: malformed XML" },
    { SITE(INCLUDE("loop.xml")), "etc/loop.xml:1: etc/../etc/site.xml includes itself" },
    { SITE(INCLUDE(".")), "is not a regular file" },
    { SITE(INCLUDE_OR("other://nowhere.invalid/a.xml", "")), "not a local file", "nothing is fetched" },
    { SITE(INCLUDE("file://nowhere.invalid/a.xml")), "not a local file" },
    { "<!DOCTYPE configuration [<!ENTITY e SYSTEM 'loop.xml'>]>" SITE("&e;"),
      "'loop.xml' lies outside the file", "xi:include" },
    { "<!DOCTYPE configuration SYSTEM 'a.dtd'>" SITE(PROPERTY("k", "&e;")), "'e' lies outside the file" },
    { "<!DOCTYPE configuration [<!ENTITY a '&b;'><!ENTITY b 'x'>]>" SITE(""),
      "etc/site.xml:1: the entity 'a' uses 'b', which is not declared yet", "declare each entity before" },
};

TEST_EACH(a_faulty_site_file_is_refused_with_file_and_line, COUNT(faults))
{
    write_text("etc/broken.xml", "<configuration>\n<");
    write_text("etc/loop.xml", SITE(INCLUDE("../etc/site.xml")));
    ASSERT_STATUS(load_text(conf_with(NULL), faults[row].xml), BS_INVALID);
    ASSERT_CONTAINS(err.message, faults[row].message);
    ASSERT_CONTAINS(err.hint, faults[row].hint != NULL ? faults[row].hint : "");
}

/* Declares e0 to eN, of which each is twice the one before. */
static const char *doubling_entities(const char *first, const char *ampersand, int last)
{
    const char *entities = format("<!ENTITY e0 '%s'>", first);
    for (int i = 1; i <= last; i++)
        entities = format("%s<!ENTITY e%d '%se%d;%se%d;'>", entities, i, ampersand, i - 1, ampersand, i - 1);
    return entities;
}

static const char *repeated(const char *text, size_t times)
{
    char *all = kit_keep(calloc(times + 1, strlen(text)));
    for (char *end = all; times-- > 0;)
        end = stpcpy(end, text);
    return all;
}

TEST(entities_may_use_those_declared_before_them)
{
    bs_conf *conf = conf_with(NULL);
    ASSERT_OK(load_text(conf, format("<!DOCTYPE configuration [%s]>" SITE(PROPERTY("k", "&e2;")),
                                     doubling_entities("h&amp;&#38;#97;", "&", 8))));
    ck_assert_str_eq(conf_value(conf, "k"), "h&ah&ah&ah&a");
}

static const struct {
    const char *first, *ampersand, *declaration, *content;
} expansions[] = {
    { "ha", "&", "", PROPERTY("k", "&e40;") },
    { "ha", "&", "", "<property name='k' value='&e40;'/>" },
    { "ha", "&", "<!ATTLIST property value CDATA '&e40;'>", "" },
    { "ha", "&#38;", "", PROPERTY("k", "&e40;") },
    { "ha", "<!-- &#38;# -->&", "", PROPERTY("k", "&e40;") },
    { "", "&", "", "&e40;" },
};

TEST_EACH(entities_that_expand_to_terabytes_are_refused, COUNT(expansions))
{
    const char *xml = format("<!DOCTYPE configuration [%s%s]>" SITE("%s"),
                             doubling_entities(expansions[row].first, expansions[row].ampersand, 40),
                             expansions[row].declaration, expansions[row].content);
    ASSERT_STATUS(load_text(conf_with(NULL), xml), BS_LIMIT);
    ASSERT_CONTAINS(err.message, "could expand to more than 4 MiB");
    run_ok("iconv -f UTF-8 -t UTF-16 etc/site.xml > wide.xml");
    ASSERT_STATUS(bs_conf_load(conf_with(NULL), "wide.xml", NULL, &err), BS_LIMIT);
}

TEST(the_limit_on_entities_counts_each_use_and_each_include)
{
    const char *head = format("<!DOCTYPE configuration [<!ENTITY e '%s'>]>", repeated("x", 4096));
    bs_conf *conf = conf_with(NULL);
    write_text("etc/full.xml", format("%s" SITE(PROPERTY("k", "%s")), head, repeated("&e;", 1024)));
    ASSERT_OK(load_text(conf, SITE(INCLUDE("full.xml"))));
    ck_assert_uint_eq(strlen(bs_conf_get_raw(conf, "k")), 4 << 20);
    ASSERT_STATUS(load_text(conf, SITE(INCLUDE("full.xml") INCLUDE("full.xml"))), BS_LIMIT);
    ASSERT_STATUS(load_text(conf, format("%s" SITE(PROPERTY("k", "%s")), head, repeated("&e;", 1025))),
                  BS_LIMIT);
}

TEST(a_file_declares_at_most_256_entities)
{
    const char *entities = "";
    for (int i = 0; i < 256; i++)
        entities = format("%s<!ENTITY e%d ''>", entities, i);
    ASSERT_OK(load_text(conf_with(NULL), format("<!DOCTYPE configuration [%s]>" SITE(""), entities)));
    ASSERT_STATUS(
        load_text(conf_with(NULL), format("<!DOCTYPE configuration [%s<!ENTITY f ''>]>" SITE(""), entities)),
        BS_LIMIT);
}

TEST(a_default_attribute_counts_for_each_property_that_gets_it)
{
    const char *xml = format("<!DOCTYPE configuration [<!ATTLIST property value CDATA '%s'>]>" SITE("%s"),
                             repeated("x", 1 << 20), repeated("<property/>", 65));
    ASSERT_STATUS(load_text(conf_with(NULL), xml), BS_LIMIT);
    ASSERT_CONTAINS(err.message, "the properties pass the limit of 64 MiB");
}

TEST(site_files_have_limits_of_size_and_nesting)
{
    bs_conf *conf = conf_with(NULL);
    for (int i = 0; i < 33; i++) {
        write_text(format("deep%d", i), format(SITE(INCLUDE("deep%d")), i + 1));
        write_text(format("wide%d", i), format(SITE(INCLUDE("wide%d") INCLUDE("wide%d")), i + 1, i + 1));
    }
    write_text("deep33", SITE(""));
    write_text("wide33", SITE(""));
    ASSERT_OK(bs_conf_load(conf, "deep1", NULL, &err));
    ASSERT_STATUS(bs_conf_load(conf, "deep0", NULL, &err), BS_LIMIT);
    ASSERT_CONTAINS(err.message, "nested more than 32 deep");
    ASSERT_STATUS(bs_conf_load(conf, "wide1", NULL, &err), BS_LIMIT);
    ASSERT_CONTAINS(err.message, "1024 files");

    ASSERT_STATUS(load_text(conf, format("<configuration>%s", run_ok("printf '<a>%%.0s' {1..64}"))),
                  BS_LIMIT);
    ck_assert_int_eq(truncate("etc/site.xml", (16 << 20) + 1), 0);
    ASSERT_STATUS(bs_conf_load(conf, "etc/site.xml", NULL, &err), BS_LIMIT);
    ASSERT_CONTAINS(err.message, "larger than the limit");
}

static void write_site_with_include(void)
{
    write_text("etc/hdfs-site.xml", SITE("<property name='a' value='/a'/>" INCLUDE_OR("more.xml", "")));
    write_text("etc/more.xml", SITE(PROPERTY("dfs.data.dir", "${a},/b")));
}

TEST(loading_and_getting_survive_each_failed_allocation)
{
    write_site_with_include();
    bs_list list;
    for (long nth = 1;; nth++) {
        bs_conf *conf = conf_with(NULL);
        fail_allocation(nth);
        bs_status status = bs_conf_load_directory(conf, "etc", NULL, &err);
        if (status == BS_OK)
            status = bs_conf_get_data_dirs(conf, &list, &err);
        if (!stop_failing())
            break;
        ck_assert_int_eq(status, BS_NO_MEMORY);
    }
    ck_assert_str_eq(join_list(&list), "/a|/b");
}

static int deny_open(const fs_call *call, void *name)
{
    return call->op == FS_OPEN && strstr(call->path, name) != NULL ? EACCES : 0;
}

TEST_EACH(an_unreadable_file_is_not_reported_as_absent, 2)
{
    write_site_with_include();
    char *name = format("%s", row == 0 ? "hdfs-site.xml" : "more.xml");
    set_fs_hook(deny_open, name);
    ASSERT_STATUS(bs_conf_load_directory(conf_with(NULL), "etc", NULL, &err), BS_IO);
    ASSERT_CONTAINS(err.message, format("%s: Permission denied", name));
}

static const struct {
    const char *encoding, *bytes, *value;
} encodings[] = {
    { "utf8", "caf\xc3\xa9", "café" },
    { "GBK", "\xca\xfd\xbe\xdd", "数据" },
    { "windows-1252", "\x80 caf\xe9", "€ café" },
};

TEST(an_error_in_a_file_of_another_encoding_has_its_place)
{
    bs_conf *conf;
    write_text("site.xml", "<?xml version='1.0' encoding='windows-1252'?>\n<other/>");
    ASSERT_OK(bs_conf_new(&conf, &err));
    ASSERT_STATUS(bs_conf_load(conf, "site.xml", NULL, &err), BS_INVALID);
    ASSERT_CONTAINS(err.message, "site.xml:2: expected <configuration>");
    bs_conf_free(conf);
}

TEST_EACH(a_file_is_read_in_the_encoding_that_it_declares, COUNT(encodings))
{
    bs_conf *conf;
    write_text("site.xml", format("<?xml version='1.0' encoding='%s'?>" SITE(PROPERTY("k", "%s")),
                                  encodings[row].encoding, encodings[row].bytes));
    ASSERT_OK(bs_conf_new(&conf, &err));
    ASSERT_OK(bs_conf_load(conf, "site.xml", NULL, &err));
    ck_assert_str_eq(bs_conf_get_raw(conf, "k"), encodings[row].value);
    bs_conf_free(conf);
}
