#include "coco.h"

#include "lines.h"
#include "media/lines.h"
#include "naming.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { COCO_CLASSES = 80, MOST_EXACT_DIGITS = 15 };

static ingot_status reserve_categories(cli_job *job, size_t count, ingot_error *error)
{
    job->categories = ig_arena_array(&job->sources.arena, count + 1, sizeof *job->categories);
    job->category_count = count;
    return job->categories ? INGOT_OK : CLI_NO_MEMORY(error);
}

static ingot_status use_coco_categories(cli_job *job, ingot_error *error)
{
    /* Of COCO's ids from 1 to 90, these have no annotations and so no class. */
    static const char unused[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    CLI_TRY(reserve_categories(job, COCO_CLASSES, error));
    for (int id = 1, count = 0; count < COCO_CLASSES; id++)
        if (!memchr(unused, id, sizeof unused)) job->categories[count++] = id;
    return INGOT_OK;
}

static ingot_status parse_categories(cli_job *job, const ig_lines *lines, ingot_error *error)
{
    CLI_TRY(reserve_categories(job, lines->count, error));
    for (size_t i = 0; i < lines->count; i++) {
        const char *rest = lines->items[i];
        if (!cli_read_count(&rest, &job->categories[i]) || *rest || job->categories[i] > INT32_MAX)
            return CLI_FAIL(error, "'%s', line %zu: '%s' is not a category id",
                            job->flags->categories, lines->numbers[i], lines->items[i]);
    }
    return INGOT_OK;
}

static bool is_named(const cli_job *job, int32_t class_id, const char *expected)
{
    const char *name = ingot_vision_class_name(job->vision, class_id);
    return !name || strcasecmp(name, expected) == 0;
}

static ingot_status choose_categories(cli_job *job, ingot_error *error)
{
    const char *choice = job->flags->categories;
    if (!choice) {
        bool coco = job->info->class_count == COCO_CLASSES && is_named(job, 0, "person") &&
                    is_named(job, COCO_CLASSES - 1, "toothbrush");
        choice = coco ? "coco" : "index";
        cli_note("category ids: %s (assuming --categories %s)",
                 coco ? "COCO's, from 1 to 90" : "the classes' numbers", choice);
    }
    if (strcmp(choice, "index") == 0) return INGOT_OK;
    if (strcmp(choice, "coco") == 0) return use_coco_categories(job, error);
    ig_lines lines;
    CLI_TRY(ig_lines_read(choice, &lines, error));
    ingot_status status = parse_categories(job, &lines, error);
    ig_lines_free(&lines);
    return status;
}

/* The stem, without leading zeroes if it is a number. */
static bool image_id_of(const cli_source *source, cli_path *id)
{
    *id = cli_stem_of(source->path);
    size_t length = strlen(id->text), zeroes = strspn(id->text, "0");
    if (strspn(id->text, "0123456789") < length || length - zeroes > MOST_EXACT_DIGITS)
        return false;
    if (zeroes == length) zeroes--;
    memmove(id->text, id->text + zeroes, length - zeroes + 1);
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(left, right);
}

static ingot_status mark_shared_ids(cli_sources *sources, void **seen, ingot_error *error)
{
    for (cli_source *source = sources->items; source < sources->items + sources->count; source++) {
        cli_path id;
        image_id_of(source, &id);
        source->shares_id = tfind(id.text, seen, compare_ids);
        if (source->shares_id) continue;
        char *copy = strdup(id.text);
        if (copy && tsearch(copy, seen, compare_ids)) continue;
        free(copy);
        return CLI_NO_MEMORY(error);
    }
    return INGOT_OK;
}

static ingot_status refuse_categories(const cli_job *job, size_t classes, ingot_error *error)
{
    return CLI_FAIL(error, "--categories gives %zu ids, but the model has %zu classes or more",
                    job->category_count, classes);
}

ingot_status cli_coco_prepare(cli_job *job, ingot_error *error)
{
    CLI_TRY(choose_categories(job, error));
    if (job->categories && job->category_count < job->info->class_count)
        return refuse_categories(job, job->info->class_count, error);
    void *seen = NULL;
    ingot_status status = mark_shared_ids(&job->sources, &seen, error);
    tdestroy(seen, free);
    return status;
}

static void add_image_id(cJSON *entry, const cli_item *item)
{
    const cli_source *source = item->source;
    cli_path id;
    bool is_number = image_id_of(source, &id) && !source->shares_id;
    const char *name = source->shares_id ? source->path : id.text;
    if (source->kind == IG_MEDIA_VIDEO) {
        char frame[PATH_MAX + 32];
        snprintf(frame, sizeof frame, "%s/%06lld", name, (long long)item->frame);
        cli_json_add_text(entry, "image_id", frame);
    } else if (is_number) {
        cJSON_AddRawToObject(entry, "image_id", name);
    } else {
        cli_json_add_text(entry, "image_id", name);
    }
}

ingot_status cli_coco_write(const cli_job *job, const cli_item *item, FILE *file, size_t *written,
                            ingot_error *error)
{
    for (size_t i = 0; i < item->result.detection_count; i++) {
        const ingot_detection *box = &item->result.detections[i];
        if (job->categories && (size_t)box->class_id >= job->category_count)
            return refuse_categories(job, (size_t)box->class_id + 1, error);
        cJSON *entry = cli_json_begin();
        add_image_id(entry, item);
        cJSON_AddNumberToObject(entry, "category_id",
                                job->categories ? (double)job->categories[box->class_id]
                                                : box->class_id);
        cli_json_add(
            entry, "bbox",
            cli_json_box(box->left, box->top, box->right - box->left, box->bottom - box->top));
        cli_json_add(entry, "score", cli_json_score(box->score));
        fputs((*written)++ ? "," : "[", file);
        ingot_status status = cli_json_write(file, entry, error);
        cJSON_Delete(entry);
        CLI_TRY(status);
    }
    return INGOT_OK;
}

void cli_coco_end(FILE *file, size_t written)
{
    fputs(written ? "]\n" : "[]\n", file);
}
