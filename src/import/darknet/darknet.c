/* Finds the two files, and checks that they fit each other. */
#include "import/darknet/darknet.h"

#include "import/darknet/network.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { OLD_HEADER_BYTES = 16, HEADER_BYTES = 20 };

typedef struct {
    char path[PATH_MAX];
    ig_blob *blob;
} model_file;

/* 0 unless the file starts with a version that Darknet has written. */
static size_t header_bytes(const uint8_t *bytes, size_t size)
{
    uint32_t version[3];
    if (size < sizeof version) return 0;
    memcpy(version, bytes, sizeof version);
    if (version[0] > 1 || version[1] > 9 || version[2] > 99 || !(version[0] | version[1])) return 0;
    return version[0] * 10 + version[1] >= 2 ? HEADER_BYTES : OLD_HEADER_BYTES;
}

bool ig_is_darknet(const uint8_t *bytes, size_t size)
{
    return header_bytes(bytes, size) || ig_is_cfg(bytes, size);
}

static bool exists_as(model_file *file, const char *path, const char *stem_end, const char *ending)
{
    int length =
        snprintf(file->path, sizeof file->path, "%.*s%s", (int)(stem_end - path), path, ending);
    return (size_t)length < sizeof file->path && access(file->path, F_OK) == 0;
}

/* Training adds "_best", "_last", "_final" or "_1000" to the name of the weights. */
static ingot_status open_other(const char *path, bool wants_cfg, model_file *other,
                               ingot_error *error)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = strrchr(name, '.') ? strrchr(name, '.') : name + strlen(name);
    const char *suffix = wants_cfg ? strrchr(name, '_') : NULL;
    const char *ending = wants_cfg ? ".cfg" : ".weights";
    if (exists_as(other, path, dot, ending) || (suffix && exists_as(other, path, suffix, ending)))
        return ig_blob_map(other->path, &other->blob, error);
    return IG_FAIL(error, INGOT_INVALID_FILE,
                   "a Darknet model is two files, and '%.*s%s' is not there; copy or link the %s "
                   "to that name",
                   (int)(dot - path), path, ending, wants_cfg ? ".cfg" : "weights");
}

static ingot_status check_fit(const ig_darknet *net, const model_file *cfg,
                              const model_file *weights, ingot_error *error)
{
    if (net->weights_end == (double)weights->blob->size) return INGOT_OK;
    ig_error_set(error, INGOT_INVALID_FILE,
                 "the weights do not fit the .cfg: '%s' has %zu bytes, but '%s' needs %.0f",
                 weights->path, weights->blob->size, cfg->path, net->weights_end);
    const ig_cfg_section *cut = net->first_without_weights;
    if (cut)
        ig_error_append(error, ", so they end within the [%s] of line %zu", cut->name, cut->line);
    else if (net->last_with_weights)
        ig_error_append(error, ", so some are left after the [%s] of line %zu",
                        net->last_with_weights->name, net->last_with_weights->line);
    ig_error_append(error, "; check that %s'classes' and 'filters' are those of the training",
                    cut ? "the file is whole, and that " : "");
    return INGOT_INVALID_FILE;
}

static ingot_status import_pair(const model_file *cfg, const model_file *weights, bool names_cfg,
                                ig_graph *graph, ingot_error *error)
{
    size_t header = header_bytes(weights->blob->data, weights->blob->size);
    if (!header)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "'%s' does not start as Darknet's weights do; download or copy it again",
                       weights->path);
    ig_darknet net = {.weights = weights->blob, .weights_end = (double)header};
    ig_builder_init(&net.b, graph);
    ingot_status status =
        ig_cfg_read(cfg->blob->data, cfg->blob->size, &net.scratch, &net.cfg, error);
    if (status == INGOT_OK) status = ig_darknet_build(&net, error);
    if (status != INGOT_OK && names_cfg) ig_error_prefix(error, "in '%s'", cfg->path);
    if (status == INGOT_OK) status = check_fit(&net, cfg, weights, error);
    ig_arena_free(&net.scratch);
    return status;
}

ingot_status ig_import_darknet(ig_blob *file, const char *path, ig_graph **out, ingot_error *error)
{
    if (!path)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a Darknet model is two files, so load it by its path and not from memory");
    bool is_weights = header_bytes(file->data, file->size);
    model_file given = {.blob = file}, other = {0};
    snprintf(given.path, sizeof given.path, "%s", path);
    IG_TRY(open_other(path, is_weights, &other, error));
    ig_graph *graph = ig_graph_create(NULL);
    ingot_status status = !graph       ? IG_NO_MEMORY(error)
                          : is_weights ? import_pair(&other, &given, true, graph, error)
                                       : import_pair(&given, &other, false, graph, error);
    ig_blob_release(other.blob);
    if (status == INGOT_OK)
        *out = graph;
    else
        ig_graph_release(graph);
    return status;
}
