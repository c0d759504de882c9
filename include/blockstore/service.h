/* Services, their providers and plugins (Java's ServiceLoader, and HBase's singleton factory).
 * Threads: a call that adds or loads providers must not overlap any other call on the same bs_services. The
 * other calls may overlap. */
#ifndef BLOCKSTORE_SERVICE_H
#define BLOCKSTORE_SERVICE_H

#include <blockstore/conf.h>

BS_BEGIN_DECLS

/* A table of providers ends with { NULL }. Names and implementations are not copied, so declare them static
 * const. */
typedef struct bs_provider {
    const char *service; /* A BS_SERVICE_ name, whose header says what `implementation` points to. */
    const char *name;
    const void *implementation;
} bs_provider;

/** A plugin defines this function, and returns its table of providers. The number in the name changes
 * whenever a struct that plugins fill in changes, so that an old plugin is refused instead of being
 * misread. */
BS_API const bs_provider *bs_plugin_v1(void);

/* The library's own providers, for bs_services_add(). */
BS_API extern const bs_provider bs_builtin_providers[];

typedef struct bs_services bs_services;

/** An empty table. `log` is copied, and may be NULL. Errors: BS_NO_MEMORY. */
BS_API BS_MUST_CHECK bs_status bs_services_new(const bs_log *log, bs_services **out, bs_error *err);

/** Destroys the instances, newest first, and unloads the plugins. Nothing from a plugin may still be in use,
 * not even a type in a bs_factories. Takes NULL. */
BS_API void bs_services_free(bs_services *services);

/** Adds providers after the existing ones. A provider is skipped, with a warning, if its service and name are
 * taken. Errors: BS_INVALID for a provider with no name or no implementation; BS_NO_MEMORY. After an error,
 * none of the table has been added. */
BS_API BS_MUST_CHECK bs_status bs_services_add(bs_services *services, const bs_provider *table,
                                               bs_error *err);

/** Loads the shared object at `path`, which runs its code, and adds its providers. No library path is
 * searched, and loading it again does nothing. Errors: BS_NOT_FOUND; BS_INVALID for what cannot be loaded;
 * BS_UNSUPPORTED when it lacks this release's entry point; BS_IO; those of bs_services_add(). */
BS_API BS_MUST_CHECK bs_status bs_services_load(bs_services *services, const char *path, bs_error *err);

/** Loads each plugin that the key blockstore.plugins lists. Errors: as above, and those of the getters. */
BS_API BS_MUST_CHECK bs_status bs_services_load_configured(bs_services *services, const bs_conf *conf,
                                                           bs_error *err);

/** The providers of a service in the order added, from index 0; NULL after the last. */
BS_API const bs_provider *bs_services_at(const bs_services *services, const char *service, size_t index);

/** Errors: BS_NOT_FOUND, with a hint that names the providers there are. */
BS_API BS_MUST_CHECK bs_status bs_services_find(const bs_services *services, const char *service,
                                                const char *name, const bs_provider **out, bs_error *err);

/* A service of which there is one instance. Declare it static const. */
typedef struct bs_singleton {
    const char *service;
    const char *key;    /* The setting that picks a provider by name. */
    const char *advice; /* What to install when there is no provider. */
    /* Runs under the table's lock, so it must not ask for another instance. */
    bs_status (*create)(const bs_provider *provider, const bs_conf *conf, void **out, bs_error *err);
    void (*destroy)(void *instance);
} bs_singleton;

/** Gives the service's only instance, which belongs to `services`. The first call creates it, with that
 * call's `conf`. It comes from the provider that the key names. If the key is not set, it comes from the
 * first provider, and a warning names the others. Errors: BS_NOT_FOUND; BS_NO_MEMORY; those of `create`.
 * After an error, the next call tries again. */
BS_API BS_MUST_CHECK bs_status bs_services_instance(bs_services *services, const bs_singleton *singleton,
                                                    const bs_conf *conf, void **out, bs_error *err);

BS_END_DECLS
#endif
