#include "lines.h"

#include "naming.h"

#include <math.h>

const char *cli_class_label(const cli_job *job, int32_t class_id, cli_phrase *spare)
{
    const char *name = ingot_vision_class_name(job->vision, class_id);
    if (name) return name;
    snprintf(spare->text, sizeof spare->text, "%d", (int)class_id);
    return spare->text;
}

/* A bare number would run into the numbers around it. */
static cli_phrase class_phrase(const cli_job *job, int32_t class_id)
{
    cli_phrase phrase;
    const char *name = ingot_vision_class_name(job->vision, class_id);
    if (name)
        snprintf(phrase.text, sizeof phrase.text, "%.200s", name);
    else
        snprintf(phrase.text, sizeof phrase.text, "class %d", (int)class_id);
    return phrase;
}

cli_phrase cli_score_phrase(const cli_job *job, int32_t class_id, float score)
{
    cli_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.200s %.2f", class_phrase(job, class_id).text,
             score);
    return phrase;
}

cli_phrase cli_share_phrase(const cli_job *job, const cli_item *item, int32_t class_id)
{
    cli_phrase phrase;
    double share = (double)item->class_sizes[class_id] / (double)cli_mask_size(item);
    snprintf(phrase.text, sizeof phrase.text, "%.200s %.1f%%", class_phrase(job, class_id).text,
             (float)(100 * share));
    return phrase;
}

static void print_entry(size_t index, cli_phrase entry)
{
    fputs(index ? ", " : " ", stdout);
    cli_print_name(entry.text);
}

static void print_findings(const cli_job *job, const cli_item *item)
{
    enum { MOST_BOXES_SHOWN = 6 };
    const ingot_frame_result *result = &item->result;
    size_t shown = 0;
    for (; shown < result->detection_count && shown < MOST_BOXES_SHOWN; shown++)
        print_entry(shown, cli_score_phrase(job, result->detections[shown].class_id,
                                            result->detections[shown].score));
    if (shown < result->detection_count) printf(" and %zu more", result->detection_count - shown);
    for (size_t i = 0; i < result->label_count; i++)
        print_entry(shown++,
                    cli_score_phrase(job, result->labels[i].class_id, result->labels[i].score));
    for (int32_t id = 0; result->mask && id < CLI_MASK_CLASSES; id++)
        if (item->class_sizes[id]) print_entry(shown++, cli_share_phrase(job, item, id));
    if (!shown) fputs(" no detections", stdout);
}

void cli_print_result(const cli_job *job, const cli_item *item)
{
    cli_print_name(item->source->path);
    if (item->source->kind == IG_MEDIA_VIDEO) printf(", frame %lld", (long long)item->frame);
    putchar(':');
    print_findings(job, item);
    cli_path path;
    if (cli_result_path(job, item->source, CLI_ANNOTATED, &path) ||
        cli_plain_result_path(job, item, &path)) {
        fputs(" -> ", stdout);
        cli_print_name(path.text);
    }
    putchar('\n');
}

static cJSON *rounded(double value, const char *format)
{
    char text[32];
    snprintf(text, sizeof text, format, value);
    return isfinite(value) ? cJSON_CreateRaw(text) : cJSON_CreateNull();
}

cJSON *cli_json_score(float score)
{
    return rounded(score, "%.5g");
}

cJSON *cli_json_box(float first, float second, float third, float fourth)
{
    const float numbers[] = {first, second, third, fourth};
    cJSON *box = cJSON_CreateArray();
    for (size_t i = 0; i < CLI_COUNT(numbers); i++)
        cli_json_add(box, NULL, rounded(numbers[i], "%.2f"));
    return box;
}

static cJSON *add_class(const cli_job *job, cJSON *array, int32_t class_id)
{
    cli_phrase spare;
    cJSON *entry = cli_json_add(array, NULL, cJSON_CreateObject());
    cJSON_AddNumberToObject(entry, "class", class_id);
    cli_json_add_text(entry, "label", cli_class_label(job, class_id, &spare));
    return entry;
}

static void add_detections(const cli_job *job, cJSON *line, const ingot_frame_result *result)
{
    cJSON *array = cJSON_AddArrayToObject(line, "detections");
    for (size_t i = 0; i < result->detection_count; i++) {
        const ingot_detection *box = &result->detections[i];
        cJSON *entry = add_class(job, array, box->class_id);
        cli_json_add(entry, "score", cli_json_score(box->score));
        cli_json_add(entry, "box", cli_json_box(box->left, box->top, box->right, box->bottom));
    }
}

static void add_labels(const cli_job *job, cJSON *line, const ingot_frame_result *result)
{
    cJSON *array = cJSON_AddArrayToObject(line, "labels");
    for (size_t i = 0; i < result->label_count; i++)
        cli_json_add(add_class(job, array, result->labels[i].class_id), "score",
                     cli_json_score(result->labels[i].score));
}

static void add_mask(const cli_job *job, cJSON *line, const cli_item *item)
{
    bool volume = item->source->kind == IG_MEDIA_VOLUME;
    if (volume) cJSON_AddNumberToObject(line, "depth", (double)item->volume.size[2]);
    cJSON *array = cJSON_AddArrayToObject(line, "classes");
    for (int32_t id = 0; id < CLI_MASK_CLASSES; id++)
        if (item->class_sizes[id])
            cJSON_AddNumberToObject(add_class(job, array, id), volume ? "voxels" : "pixels",
                                    (double)item->class_sizes[id]);
    cli_path path;
    if (cli_plain_result_path(job, item, &path)) cli_json_add_text(line, "mask", path.text);
}

cJSON *cli_result_json(const cli_job *job, const cli_item *item)
{
    cJSON *line = cli_json_begin();
    cli_json_add_text(line, "image", item->source->path);
    if (item->source->kind == IG_MEDIA_VIDEO) {
        cJSON_AddNumberToObject(line, "frame", (double)item->frame);
        cli_json_add(line, "time", rounded(item->time, "%.3f"));
    }
    cJSON_AddNumberToObject(line, "width", item->result.width);
    cJSON_AddNumberToObject(line, "height", item->result.height);
    switch (job->info->task) {
    case INGOT_TASK_DETECT: add_detections(job, line, &item->result); break;
    case INGOT_TASK_CLASSIFY: add_labels(job, line, &item->result); break;
    default: add_mask(job, line, item);
    }
    return line;
}
