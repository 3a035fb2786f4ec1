#include "engine/arguments.h"
#include "engine/engine.h"
#include "engine/network.h"
#include "engine/plan_format.h"
#include "graph/serialize.h"

#include <stdio.h>

typedef struct {
    ig_arena arena;
    ig_section_draft *drafts;
    size_t count;
} draft_list;

static ingot_status add_bytes(draft_list *list, const ig_section_entry *entry, ig_bytes bytes,
                              ingot_error *error)
{
    const ig_bytes *piece = ig_arena_copy(&list->arena, &bytes, 1, sizeof bytes);
    if (!piece) return IG_NO_MEMORY(error);
    list->drafts[list->count++] = (ig_section_draft){*entry, piece, 1};
    return INGOT_OK;
}

static ingot_status add_portable_part(draft_list *list, const ingot_engine *engine,
                                      ingot_error *error)
{
    ig_bytes recipe = {engine->encoded_recipe.data, engine->encoded_recipe.size};
    IG_TRY(add_bytes(list, &(ig_section_entry){.kind = IG_SECTION_OPTIONS}, recipe, error));
    if (!engine->imported) return INGOT_OK;
    ig_bytes *pieces;
    size_t count;
    IG_TRY(ig_graph_serialize(engine->imported, true, &list->arena, &pieces, &count, error));
    list->drafts[list->count++] = (ig_section_draft){{.kind = IG_SECTION_GRAPH}, pieces, count};
    return INGOT_OK;
}

static ingot_status save(draft_list *list, const ingot_engine *engine, const char *path,
                         ingot_error *error)
{
    const ig_container *file = &engine->file;
    list->drafts = IG_ARENA_NEW(&list->arena, ig_section_draft, file->count + 3);
    if (!list->drafts) return IG_NO_MEMORY(error);
    if (!file->blob) IG_TRY(add_portable_part(list, engine, error));
    for (size_t i = 0; i < file->count; i++) {
        const ig_section *kept = &file->sections[i];
        bool distrusted = engine->distrusts_plans && kept->entry.kind == IG_SECTION_PLAN;
        if (!distrusted && !ig_plan_fits(kept, engine->device))
            IG_TRY(add_bytes(list, &kept->entry, ig_range_bytes(kept->bytes), error));
    }
    ig_section_entry plan = {.kind = IG_SECTION_PLAN, .plan_format = IG_PLAN_FORMAT};
    snprintf(plan.plan_key, sizeof plan.plan_key, "%s", engine->device->plan_key);
    IG_TRY(add_bytes(list, &plan, ig_range_bytes(engine->plan->bytes), error));
    return ig_container_write(path, list->drafts, list->count, error);
}

ingot_status ingot_engine_save(const ingot_engine *engine, const char *path, ingot_error *error)
{
    IG_REQUIRE(error, engine);
    IG_REQUIRE(error, path);
    draft_list list = {0};
    ingot_status status = save(&list, engine, path, error);
    ig_arena_free(&list.arena);
    if (engine->imported) ig_evict_constants(engine->imported);
    if (engine->file.blob) ig_blob_evict(engine->file.blob, 0, engine->file.blob->size);
    return status;
}
