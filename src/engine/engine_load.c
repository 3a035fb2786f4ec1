#include "base/cache.h"
#include "base/limits.h"
#include "engine/arguments.h"
#include "engine/engine.h"
#include "engine/plan_format.h"
#include "graph/serialize.h"
#include "import/sniff.h"

#include <string.h>

static const char cache_kind[] = "plans";

typedef struct {
    ingot_engine *engine;
    const ingot_options *options;
    const char *cache_folder;
    const ig_section *stored_options, *stored_graph;
    ig_recipe recipe;
    ingot_error misfit; /* why no plan of the file's would do */
} loader;

static ingot_status explain_other_file(ig_range file, ingot_error *error)
{
    if (file.size == 0) return IG_FAIL(error, INGOT_INVALID_FILE, "the file is empty");
    const char *format = ig_sniff_format(ig_range_data(file), file.size);
    if (!format)
        return IG_FAIL(error, INGOT_INVALID_FILE, "it is not an Ingot engine, or it is damaged");
    return IG_FAIL(error, INGOT_INVALID_FILE,
                   "it is %s, not an Ingot engine; `ingot build` makes an engine from a model",
                   format);
}

static ig_digest cache_key(const loader *l, const ig_device *device)
{
    ig_bytes pieces[] = {
        {&l->stored_options->entry.digest, sizeof(ig_digest)},
        {&l->stored_graph->entry.digest, sizeof(ig_digest)},
        {&(uint32_t){IG_PLAN_FORMAT}, sizeof(uint32_t)},
        {INGOT_VERSION, sizeof INGOT_VERSION},
        {device->plan_key, strlen(device->plan_key)},
    };
    return ig_digest_of_pieces(pieces, IG_COUNT(pieces));
}

static void explain_no_plan(const ig_container *file, const ig_device *device, ingot_error *misfit)
{
    ig_error_set(misfit, INGOT_UNAVAILABLE, "it has no plan for %s", device->plan_key);
    const char *separator = ", only for ";
    for (size_t i = 0; i < file->count; i++) {
        const ig_section_entry *entry = &file->sections[i].entry;
        if (entry->kind != IG_SECTION_PLAN) continue;
        ig_error_append(misfit, "%s%s%s", separator, entry->plan_key,
                        entry->plan_format == IG_PLAN_FORMAT ? "" : " in another version of Ingot");
        separator = " and ";
    }
}

/* A plan that is absent or that the device rejects is no failure: it sets `misfit`. */
static ingot_status load_own_plan(loader *l, ig_device *device, ingot_error *error)
{
    const ig_container *file = &l->engine->file;
    explain_no_plan(file, device, &l->misfit);
    for (size_t i = 0; i < file->count && !l->engine->plan; i++) {
        if (!ig_plan_fits(&file->sections[i], device)) continue;
        ingot_status status = ig_plan_load(file->sections[i].bytes, device, l->recipe.precision,
                                           &l->engine->plan, &l->misfit);
        if (status == INGOT_OUT_OF_MEMORY) return IG_FAIL(error, status, "%s", l->misfit.message);
        if (status != INGOT_OK)
            ig_error_prefix(&l->misfit, "its plan for %s does not load", device->plan_key);
    }
    return INGOT_OK;
}

static void load_cached_plan(loader *l, ig_device *device)
{
    ig_range bytes = {0};
    bytes.blob = ig_cache_read(l->cache_folder, cache_kind, cache_key(l, device), &bytes.size);
    if (!bytes.blob) return;
    ig_plan_load(bytes, device, l->recipe.precision, &l->engine->plan, NULL);
    ig_blob_release(bytes.blob);
}

/* An ig_device_check. A device will do if a plan for it loads, or else one can be built. */
static ingot_status find_plan(ig_device *device, void *user, ingot_error *error)
{
    loader *l = user;
    if (l->options->rebuild)
        ig_error_set(&l->misfit, INGOT_UNAVAILABLE, "its plans are to be ignored");
    else
        IG_TRY(load_own_plan(l, device, error));
    l->engine->info.rebuilt = !l->engine->plan;
    if (l->engine->plan) return INGOT_OK;
    if (!l->stored_graph)
        return IG_FAIL(error, INGOT_UNAVAILABLE,
                       "%s, and it was stripped of the graph that a new plan is built from: build "
                       "it again from its model",
                       l->misfit.message);
    load_cached_plan(l, device);
    ingot_status status = l->engine->plan ? INGOT_OK : ig_can_build(device, NULL, error);
    if (status != INGOT_OK) ig_error_prefix(error, "%s, and none can be built", l->misfit.message);
    return status;
}

static ingot_status rebuild_plan(loader *l, ingot_error *error)
{
    ingot_engine *engine = l->engine;
    ig_range bytes = l->stored_graph->bytes;
    ig_graph *imported;
    IG_TRY(ig_graph_deserialize(bytes.blob, bytes.offset, bytes.size, &imported, error));
    ingot_status status =
        ig_engine_make_plan(engine, imported, &l->recipe, NULL, l->options, error);
    ig_graph_release(imported);
    if (status == INGOT_OK)
        ig_cache_write(l->cache_folder, cache_kind, cache_key(l, engine->device),
                       ig_range_bytes(engine->plan->bytes));
    return status;
}

#define DIFFERS(error, format, ...)                                                                \
    IG_FAIL(error, INGOT_INVALID_ARGUMENT,                                                         \
            "the engine was built " format "; to change that, build it again from its model",      \
            __VA_ARGS__)

static ingot_status check_types(const ig_recipe *asked, const ig_recipe *own, ingot_error *error)
{
    if (asked->precision != INGOT_PRECISION_DEFAULT && asked->precision != own->precision)
        return DIFFERS(error, "with precision %s, not %s", ig_precision_name(own->precision),
                       ig_precision_name(asked->precision));
    if (asked->io_type != INGOT_NO_DTYPE && asked->io_type != own->io_type)
        return DIFFERS(error, "with inputs and outputs in %s, not %s",
                       own->io_type ? ingot_dtype_name(own->io_type) : "the model's types",
                       ingot_dtype_name(asked->io_type));
    if (asked->strip && !own->strip) return DIFFERS(error, "%s", "unstripped");
    return INGOT_OK;
}

static bool agrees(const ingot_shape *asked, const ingot_shape *own)
{
    bool same = own->rank == asked->rank;
    for (int axis = 0; same && axis < own->rank; axis++)
        same = asked->dims[axis] == INGOT_DYNAMIC || asked->dims[axis] == own->dims[axis];
    return same;
}

static ingot_status check_tensors(const ig_recipe *asked, const ingot_engine *engine,
                                  ingot_error *error)
{
    for (size_t i = 0, index; i < asked->shape_count; i++) {
        const ig_input_range *given = &asked->shapes[i];
        IG_TRY(ingot_engine_find_input(engine, given->input, &index, error));
        const ingot_shape_range *own = ingot_engine_profile(engine, given->profile, index);
        if (!own || !agrees(&given->range.min, &own->min) ||
            !agrees(&given->range.opt, &own->opt) || !agrees(&given->range.max, &own->max))
            return DIFFERS(error, "with another shape for input '%s'", given->input);
    }
    bool same = asked->output_count == 0 || asked->output_count == engine->interface.output_count;
    for (size_t i = 0; same && i < asked->output_count; i++)
        same = strcmp(asked->outputs[i], engine->interface.outputs[i].name) == 0;
    return same ? INGOT_OK : DIFFERS(error, "%s", "with other outputs");
}

static ingot_status load(loader *l, ig_range file, ingot_error *error)
{
    ingot_engine *engine = l->engine;
    if (!ig_starts_as_engine(ig_range_bytes(file))) return explain_other_file(file, error);
    IG_TRY(ig_container_open(file, &engine->file, error));
    l->stored_options = ig_container_find(&engine->file, IG_SECTION_OPTIONS);
    l->stored_graph = ig_container_find(&engine->file, IG_SECTION_GRAPH);
    if (!l->stored_options)
        return IG_FAIL(error, INGOT_INVALID_FILE, "the engine is damaged: it has no options");
    IG_TRY(ig_recipe_decode(ig_range_bytes(l->stored_options->bytes), &l->recipe, error));
    IG_TRY(check_types(&l->options->recipe, &l->recipe, error));
    IG_TRY(ig_choose_device(l->options, find_plan, l, &engine->device, error));
    bool cached = engine->plan != NULL;
    if (!engine->plan) IG_TRY(rebuild_plan(l, error));
    engine->distrusts_plans = l->options->rebuild;
    if (engine->info.rebuilt && !l->options->rebuild)
        ig_log(&l->options->logger, INGOT_LOG_WARNING, "the engine rebuilt its plan%s, because %s",
               cached ? " earlier, and took it from the cache" : "", l->misfit.message);
    IG_TRY(ig_engine_describe(engine, &l->recipe, &l->options->logger, error));
    return check_tensors(&l->options->recipe, engine, error);
}

/* Releases the file. */
static ingot_status load_file(ig_range file, const ingot_options *options, ingot_engine **out,
                              ingot_error *error)
{
    char room[PATH_MAX];
    loader l = {.engine = ig_engine_create(), .options = ig_options_or_defaults(options)};
    /* A stranger's graph could be made to have the key of another's cached plan. */
    l.cache_folder = l.options->rebuild ? "" : ig_cache_folder(l.options, room);
    ingot_status status = l.engine ? load(&l, file, error) : IG_NO_MEMORY(error);
    ig_recipe_free(&l.recipe);
    ig_blob_release(file.blob);
    if (status == INGOT_OK)
        *out = l.engine;
    else
        ingot_engine_free(l.engine);
    return status;
}

ingot_status ingot_engine_load(const char *path, const ingot_options *options, ingot_engine **out,
                               ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, path);
    ig_blob *blob;
    IG_TRY(ig_blob_map(path, &blob, error));
    ingot_status status = load_file((ig_range){blob, 0, blob->size}, options, out, error);
    if (status != INGOT_OK) ig_error_prefix(error, "cannot load '%s'", path);
    return status;
}

ingot_status ingot_engine_load_memory(const void *bytes, size_t size, const ingot_options *options,
                                      ingot_engine **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    if (size) IG_REQUIRE(error, bytes);
    IG_TRY(ig_check_limit(INGOT_LIMIT_FILE_BYTES, (double)size, error));
    ig_range file = ig_range_create(size);
    if (!file.blob) return IG_NO_MEMORY(error);
    if (size) memcpy(ig_range_data(file), bytes, size);
    return load_file(file, options, out, error);
}

bool ingot_is_engine_file(const char *path)
{
    ig_blob *blob;
    if (!path || ig_blob_map(path, &blob, NULL) != INGOT_OK) return false;
    bool is_engine = ig_starts_as_engine((ig_bytes){blob->data, blob->size});
    ig_blob_release(blob);
    return is_engine;
}
