/* A limit on the entities of a site file. A few hundred bytes of entities that use each other can stand for
 * gigabytes of text. Expat before 2.4 has no limit of its own, and no handler runs while it expands an
 * attribute. So each entity is measured as it is declared, before Expat can expand it.
 *
 * Every reference begins with '&'. The file therefore expands to at most the size of its largest entity for
 * each byte of that value, in any encoding that Expat reads. */
#ifndef BS_CONF_ENTITIES_H
#define BS_CONF_ENTITIES_H

#include "base/array.h"
#include "base/error.h"

typedef struct bs_entity {
    char *name;
    size_t size; /* With every reference in it expanded. */
} bs_entity;

/* The entities of one file. Zero all but the first three fields. */
typedef struct bs_entities {
    const char *xml;
    size_t xml_size;
    size_t *expansion; /* The bound on the expanded text, summed over a file and its includes. */
    size_t ampersands, largest;
    BS_ARRAY(bs_entity) declared;
} bs_entities;

/* `text` is the replacement text, which need not end in a NUL. Errors: BS_LIMIT; BS_INVALID if the text uses
 * an entity that is not declared yet, and so has no known size. */
bs_status bs_entities_declare(bs_entities *entities, const char *name, const char *text, size_t length,
                              bs_error *err);

void bs_entities_release(bs_entities *entities);

#endif
