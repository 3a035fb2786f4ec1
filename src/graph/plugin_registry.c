#include "graph/plugin.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    const ingot_plugin *plugin;
    const struct entry *earlier;
} entry;

/* The list only grows, so reading it takes no lock. */
static _Atomic(const entry *) newest;
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

static const ingot_plugin_operator *find_in(const ingot_plugin *plugin, const char *domain,
                                            const char *type)
{
    size_t length = strlen(domain);
    for (size_t i = 0; i < plugin->operator_count; i++) {
        const char *name = plugin->operators[i].name;
        if (length && (strncmp(name, domain, length) != 0 || name[length] != '.')) continue;
        if (strcmp(name + length + (length > 0), type) == 0) return &plugin->operators[i];
    }
    return NULL;
}

const ingot_plugin_operator *ig_plugin_find(const char *domain, const char *type)
{
    const ingot_plugin_operator *found = NULL;
    for (const entry *at = newest; at && !found; at = at->earlier)
        found = find_in(at->plugin, domain, type);
    return found || !*domain ? found : ig_plugin_find("", type);
}

static const char *operator_problem(const ingot_plugin *plugin, const ingot_plugin_operator *custom)
{
    size_t kernels = 0;
    while (custom->cuda_kernels && custom->cuda_kernels[kernels]) kernels++;
    if (!custom->define) return "has no `define`";
    if (!custom->run_cpu && !custom->run_cuda) return "has neither `run_cpu` nor `run_cuda`";
    if (!custom->cuda_source != !kernels || kernels > INGOT_PLUGIN_MAX_KERNELS)
        return "needs both `cuda_source` and from 1 to 16 `cuda_kernels`, or neither";
    if (find_in(plugin, "", custom->name) != custom) return "is there twice";
    return ig_plugin_find("", custom->name) ? "is in another plugin already" : NULL;
}

static ingot_status add(const ingot_plugin *plugin, ingot_error *error)
{
    for (const entry *at = newest; at; at = at->earlier)
        if (at->plugin == plugin) return INGOT_OK;
    for (size_t i = 0; i < plugin->operator_count; i++)
        if (!plugin->operators || !plugin->operators[i].name || !*plugin->operators[i].name)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "operator %zu has no name", i);
    for (size_t i = 0; i < plugin->operator_count; i++) {
        const char *problem = operator_problem(plugin, &plugin->operators[i]);
        if (problem)
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "operator '%s' %s",
                           plugin->operators[i].name, problem);
    }
    entry *added = malloc(sizeof *added);
    if (!added) return IG_NO_MEMORY(error);
    *added = (entry){plugin, newest};
    newest = added;
    return INGOT_OK;
}

ingot_status ig_plugin_register(const ingot_plugin *plugin, ingot_error *error)
{
    if (plugin->version != INGOT_PLUGIN_VERSION)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the plugin is for version %" PRIu32 " of the interface, and this Ingot has "
                       "version %d; compile it with this Ingot's headers",
                       plugin->version, INGOT_PLUGIN_VERSION);
    pthread_mutex_lock(&registering);
    ingot_status status = add(plugin, error);
    pthread_mutex_unlock(&registering);
    return status;
}
