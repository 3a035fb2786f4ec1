#include "import/weights/recognise.h"

#include "import/weights/assembler.h"

#include <string.h>
#include <unistd.h>

enum { KEYS_SHOWN = 3 };

/* Any one of the keys tells the network, so that a file that lacks another is still told why. */
static const struct architecture {
    const char *name, *keys[3];
    void (*assemble)(ig_assembler *a);
} ARCHITECTURES[] = {
    {"U-Net",
     {"inc.double_conv.0.weight", "down1.maxpool_conv.1.double_conv.0.weight"},
     ig_assemble_unet},
    {"YOLOv5",
     {"model.2.cv3.conv.weight", "model.0.conv.conv.weight", "model.24.m.0.weight"},
     ig_assemble_yolov5},
};

/* What stands before `ending` in the first key that has it; NULL if none has. */
static const char *prefix_of(ig_assembler *a, const char *ending)
{
    for (size_t i = 0; i < a->weights->count; i++) {
        const char *name = a->weights->entries[i].info.name;
        int length = (int)strlen(name) - (int)strlen(ending);
        if (length >= 0 && strcmp(name + length, ending) == 0 &&
            (length == 0 || name[length - 1] == '.'))
            return ig_key(a, "%.*s", length, name);
    }
    return NULL;
}

static const struct architecture *recognise(ig_assembler *a)
{
    for (size_t i = 0; i < IG_COUNT(ARCHITECTURES); i++)
        for (size_t k = 0; k < IG_COUNT(ARCHITECTURES[i].keys) && ARCHITECTURES[i].keys[k]; k++) {
            a->prefix = prefix_of(a, ARCHITECTURES[i].keys[k]);
            if (a->prefix) return &ARCHITECTURES[i];
        }
    return NULL;
}

static ingot_status explain_unknown(const ingot_weights *weights, ingot_error *error)
{
    ig_error_set(error, INGOT_UNSUPPORTED,
                 "the file holds weights but no network, and its %zu keys", weights->count);
    for (size_t i = 0; i < weights->count && i < KEYS_SHOWN; i++)
        ig_error_append(error, "%s'%s'%s", i ? ", " : " (", weights->entries[i].info.name,
                        i + 1 == weights->count ? ")"
                        : i + 1 == KEYS_SHOWN   ? "...)"
                                                : "");
    ig_error_append(error, " are of an unknown architecture: Ingot recognises Pytorch-UNet and "
                           "YOLOv5 detectors; export the model to ONNX, or build its network with "
                           "ingot/layers.h");
    return INGOT_UNSUPPORTED;
}

/* A key that is left over belongs to a layer that the network would run without. */
static ingot_status check_all_used(const ig_assembler *a, ingot_error *error)
{
    for (size_t i = 0; i < a->weights->count; i++) {
        const char *name = a->weights->entries[i].info.name;
        if (!a->used[i] && !ig_is_training_state(name))
            return IG_FAIL(error, INGOT_UNSUPPORTED,
                           "the key '%s' has no place in that network; export a changed model to "
                           "ONNX, or build it with ingot/layers.h",
                           name);
    }
    return INGOT_OK;
}

static ingot_status assemble(ig_assembler *a, ingot_error *error)
{
    a->used = IG_ARENA_NEW(&a->scratch, bool, a->weights->count);
    if (!a->used) return IG_NO_MEMORY(error);
    const struct architecture *found = recognise(a);
    if (!found) return explain_unknown(a->weights, error);
    found->assemble(a);
    if (ig_stated(a, "names")) ig_add_metadata(&a->b, "names", ig_stated(a, "names"));
    if (a->b.error.status == INGOT_INVALID_ARGUMENT) a->b.error.status = INGOT_INVALID_FILE;
    ingot_status status = ig_builder_status(&a->b, error);
    if (status == INGOT_OK) status = check_all_used(a, error);
    if (status != INGOT_OK) ig_error_prefix(error, "as %s weights", found->name);
    return status;
}

/* Darknet's own have no `depth_multiple`. */
static bool is_yolov5_config(const ig_cfg *cfg)
{
    return cfg->section_count && ig_cfg_find(cfg->sections, "depth_multiple");
}

bool ig_is_weights_model(const ig_blob *file)
{
    if (ig_starts_as_weights((ig_bytes){file->data, file->size})) return true;
    ig_arena arena = {0};
    ig_cfg cfg;
    bool found = ig_cfg_read(file->data, file->size, &arena, &cfg, NULL) != INGOT_OUT_OF_MEMORY &&
                 is_yolov5_config(&cfg);
    ig_arena_free(&arena);
    return found;
}

static const char *beside(ig_assembler *a, const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
    return ig_key(a, "%.*s%s", (int)stem, path, ending);
}

static ingot_status read_config_beside(ig_assembler *a, const char *path, ingot_error *error)
{
    ig_blob *file;
    a->config_path = beside(a, path, ".cfg");
    if (access(a->config_path, F_OK) != 0) return INGOT_OK;
    IG_TRY(ig_blob_map(a->config_path, &file, error));
    ingot_status status = ig_is_cfg(file->data, file->size)
                              ? ig_cfg_read(file->data, file->size, &a->scratch, &a->config, error)
                              : INGOT_OK;
    ig_blob_release(file);
    if (status != INGOT_OK) ig_error_prefix(error, "in '%s'", a->config_path);
    if (a->config.section_count > 1 && !is_yolov5_config(&a->config)) a->config = (ig_cfg){0};
    return status;
}

static ingot_status read_weights_beside(ig_assembler *a, const char *path, ingot_weights *weights,
                                        ingot_error *error)
{
    ig_blob *file;
    const char *other = beside(a, path, ".weights");
    IG_TRY(ig_blob_map(other, &file, error));
    ingot_status status =
        ig_starts_as_weights((ig_bytes){file->data, file->size})
            ? ig_read_weights(file, weights, error)
            : IG_FAIL(error, INGOT_INVALID_FILE, "it is not yolo-tensorrt's text of weights");
    ig_blob_release(file);
    if (status != INGOT_OK) ig_error_prefix(error, "in '%s'", other);
    return status;
}

static ingot_status read_files(ig_assembler *a, ig_blob *file, const char *path,
                               ingot_weights *weights, ingot_error *error)
{
    if (ig_starts_as_weights((ig_bytes){file->data, file->size})) {
        if (path) IG_TRY(read_config_beside(a, path, error));
        return ig_read_weights(file, weights, error);
    }
    if (!path)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a .cfg has its weights beside it, so load it by its path");
    a->config_path = path;
    IG_TRY(ig_cfg_read(file->data, file->size, &a->scratch, &a->config, error));
    return read_weights_beside(a, path, weights, error);
}

ingot_status ig_import_weights(ig_blob *file, const char *path, ig_graph **out, ingot_error *error)
{
    ig_graph *graph = ig_graph_create(NULL);
    if (!graph) return IG_NO_MEMORY(error);
    ingot_weights weights = {0};
    ig_assembler a = {.weights = &weights};
    ig_builder_init(&a.b, graph);
    ingot_status status = read_files(&a, file, path, &weights, error);
    if (status == INGOT_OK) status = assemble(&a, error);
    ig_arena_free(&a.scratch);
    ig_weights_clear(&weights);
    if (status == INGOT_OK)
        *out = graph;
    else
        ig_graph_release(graph);
    return status;
}
