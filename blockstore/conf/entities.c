#include "conf/entities.h"

#include <string.h>

enum {
    MAX_ENTITIES = 256,
    MAX_EXPANSION = 4 << 20, /* Below the 8 MiB at which the limit of Expat 2.4 begins to apply. */
};

static const char *const predefined[] = { "amp", "apos", "gt", "lt", "quot" };

static bool is_named(const char *name, const char *reference, size_t length)
{
    return strlen(name) == length && memcmp(name, reference, length) == 0;
}

/* Adds the size of the entity that `reference` names, which is the text between '&' and ';'. Returns false
 * if there is none. A reference to one character is longer than the character, and adds nothing. */
static bool add_size(const bs_entities *entities, const char *reference, size_t length, size_t *size)
{
    for (size_t i = 0; i < BS_COUNT(predefined); i++)
        if (is_named(predefined[i], reference, length))
            return true;
    BS_EACH (const bs_entity, entity, &entities->declared)
        if (is_named(entity->name, reference, length)) {
            *size += entity->size;
            return true;
        }
    return reference[0] == '#';
}

/* Stops early once *size is more than the file can afford. */
static bs_status measure(const bs_entities *entities, const char *name, const char *text, size_t length,
                         size_t *size, bs_error *err)
{
    size_t affordable = MAX_EXPANSION / BS_MAX(entities->ampersands, 1);
    const char *reference = NULL;
    *size = length;
    for (const char *at = text; at < text + length && *size <= affordable; at++) {
        if (*at == '&') {
            reference = at + 1;
        } else if (*at == ';' && reference != NULL) {
            if (!add_size(entities, reference, (size_t)(at - reference), size))
                return bs_fail_hint(err, BS_INVALID, "declare each entity before those that use it",
                                    "the entity '%.100s' uses '%.*s', which is not declared yet", name,
                                    (int)BS_MIN(at - reference, 100), reference);
            reference = NULL;
        }
    }
    return BS_OK;
}

bs_status bs_entities_declare(bs_entities *entities, const char *name, const char *text, size_t length,
                              bs_error *err)
{
    if (entities->declared.count == MAX_ENTITIES)
        return bs_fail(err, BS_LIMIT, "more than %d entities are declared", MAX_ENTITIES);
    for (size_t i = 0; entities->declared.count == 0 && i < entities->xml_size; i++)
        entities->ampersands += entities->xml[i] == '&';

    size_t size;
    BS_TRY(measure(entities, name, text, length, &size, err));
    size_t growth = size - BS_MIN(size, entities->largest);
    if (entities->ampersands > 0 && growth > (MAX_EXPANSION - *entities->expansion) / entities->ampersands)
        return bs_fail_hint(err, BS_LIMIT, "write the text out, or use ${KEY} or <xi:include href=\"FILE\"/>",
                            "with '%.100s', the entities could expand to more than %d MiB", name,
                            MAX_EXPANSION >> 20);
    *entities->expansion += growth * entities->ampersands;
    entities->largest += growth;

    bs_entity *entity = BS_PUSH(&entities->declared);
    if (entity == NULL || (entity->name = strdup(name)) == NULL)
        return bs_fail_memory(err);
    entity->size = size;
    return BS_OK;
}

void bs_entities_release(bs_entities *entities)
{
    BS_EACH (bs_entity, entity, &entities->declared)
        free(entity->name);
    free(entities->declared.items);
}
