#include "output/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

char *size_text(int64_t bytes, char out[SHORT_TEXT_SIZE])
{
    static const char units[] = "KMGTPE";
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1023.95; unit++)
        size /= 1024;
    if (bytes < 1024)
        snprintf(out, SHORT_TEXT_SIZE, "%" PRId64 " B", bytes);
    else
        snprintf(out, SHORT_TEXT_SIZE, "%.1f %ciB", size, units[unit]);
    return out;
}

/* The library's calls would take a third of a dump's time, so each day's date is worked out only once. The
 * callers are the output's, which run one at a time. */
char *time_text(int64_t epoch_ms, char out[SHORT_TEXT_SIZE])
{
    enum {
        DAY_SECONDS = 86400
    };
    static struct date {
        time_t midnight;
        char text[24];
    } dates[1024];
    time_t seconds = epoch_ms / 1000, of_day = (seconds % DAY_SECONDS + DAY_SECONDS) % DAY_SECONDS;
    struct date *date = &dates[(size_t)((seconds - of_day) / DAY_SECONDS) % (sizeof dates / sizeof *dates)];
    if (date->text[0] == '\0' || date->midnight != seconds - of_day) {
        struct tm fields = { 0 };
        date->midnight = seconds - of_day;
        gmtime_r(&date->midnight, &fields);
        strftime(date->text, sizeof date->text, "%Y-%m-%dT", &fields);
    }
    char *end = stpcpy(out, date->text);
    const time_t parts[] = { of_day / 3600, of_day / 60 % 60, of_day % 60 };
    for (size_t i = 0; i < 3; i++)
        end = mempcpy(end, (char[]){ (char)('0' + parts[i] / 10), (char)('0' + parts[i] % 10), "::Z"[i] }, 3);
    *end = '\0';
    return out;
}

char *duration_text(int64_t span_ms, char out[SHORT_TEXT_SIZE])
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = { { 86400, "day" }, { 3600, "hour" }, { 60, "minute" }, { 1, "second" } };
    int64_t seconds = span_ms > 0 ? span_ms / 1000 : 0;
    size_t unit = 0;
    while (units[unit].seconds > 1 && seconds < 2 * units[unit].seconds)
        unit++;
    int64_t count = seconds / units[unit].seconds;
    snprintf(out, SHORT_TEXT_SIZE, "%" PRId64 " %s%s", count, units[unit].name, plural(count));
    return out;
}

char *age_text(int64_t epoch_ms, char out[SHORT_TEXT_SIZE])
{
    int64_t age_ms = now_ms() - epoch_ms;
    if (age_ms < 1000)
        stpcpy(out, "just now");
    else
        stpcpy(strchr(duration_text(age_ms, out), '\0'), " ago");
    return out;
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

const char *null_if_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

const char *host_name(void)
{
    static struct utsname machine;
    return uname(&machine) == 0 ? machine.nodename : NULL;
}

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* With the characters that change the direction of text, by which a name could pose as another. */
static bool is_control(wchar_t character)
{
    return iswcntrl((wint_t)character) || character == 0x61c || character == 0x200e || character == 0x200f ||
           (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

void write_printable(bs_output *out, const char *text, bool keep_controls)
{
    for (const char *end = text + strlen(text); text < end;) {
        const char *plain = text; /* Nearly all is printable ASCII, which needs no decoding. */
        while (*text >= ' ' && *text <= '~')
            text++;
        bs_write_bytes(out, plain, (size_t)(text - plain));
        if (text == end)
            break;

        wchar_t character = 0;
        size_t size = mbrtowc(&character, text, (size_t)(end - text), &(mbstate_t){ 0 });
        if (size <= 4 && character <= 0x10ffff && (keep_controls || !is_control(character))) {
            bs_write_bytes(out, text, size);
            text += size;
        } else {
            bs_write_format(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}
