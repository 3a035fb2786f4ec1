#include "base/file.h"
#include "lines.h"
#include "media/draw.h"
#include "naming.h"

#include <stdlib.h>
#include <string.h>

enum { JPEG_QUALITY = 90, MOST_CAPTIONS = 8 };

/* By runs, which masks are made of: counting pixel by pixel would wait on one counter. */
static void count_classes(cli_item *item)
{
    memset(item->class_sizes, 0, sizeof item->class_sizes);
    const uint8_t *mask = item->result.mask;
    for (size_t start = 0, end = 0, size = cli_mask_size(item); start < size; start = end) {
        while (end < size && mask[end] == mask[start]) end++;
        item->class_sizes[mask[start]] += end - start;
    }
}

static ingot_status draw_boxes(const cli_job *job, cli_item *item, ingot_error *error)
{
    size_t count = item->result.detection_count;
    ig_drawn_box *boxes = calloc(count + 1, sizeof *boxes);
    cli_phrase *labels = calloc(count + 1, sizeof *labels);
    bool allocated = boxes && labels;
    for (size_t i = 0; allocated && i < count; i++) {
        const ingot_detection *box = &item->result.detections[i];
        labels[i] = cli_score_phrase(job, box->class_id, box->score);
        boxes[i] = (ig_drawn_box){box->left,   box->top,      box->right,
                                  box->bottom, box->class_id, labels[i].text};
    }
    if (allocated) ig_draw_boxes(&item->picture, boxes, count);
    free(boxes);
    free(labels);
    return allocated ? INGOT_OK : CLI_NO_MEMORY(error);
}

static ingot_status draw(const cli_job *job, cli_item *item, ingot_error *error)
{
    const ingot_frame_result *result = &item->result;
    if (job->info->task == INGOT_TASK_DETECT) return draw_boxes(job, item, error);
    if (result->mask) ig_draw_mask(&item->picture, result->mask);
    int line = 0;
    for (int32_t id = 1; result->mask && id < CLI_MASK_CLASSES && line < MOST_CAPTIONS; id++)
        if (item->class_sizes[id])
            ig_draw_caption(&item->picture, line++, id, cli_share_phrase(job, item, id).text);
    for (size_t i = 0; i < result->label_count && line < MOST_CAPTIONS; i++) {
        const ingot_label *label = &result->labels[i];
        ig_draw_caption(&item->picture, line++, label->class_id,
                        cli_score_phrase(job, label->class_id, label->score).text);
    }
    return INGOT_OK;
}

static ingot_status write_yolo(const cli_job *job, const ingot_frame_result *result,
                               const char *path, ingot_error *error)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) return CLI_NO_MEMORY(error);
    double width = result->width, height = result->height;
    for (size_t i = 0; i < result->detection_count; i++) {
        const ingot_detection *box = &result->detections[i];
        fprintf(stream, "%d %.6f %.6f %.6f %.6f", (int)box->class_id,
                (box->left + box->right) / 2 / width, (box->top + box->bottom) / 2 / height,
                (box->right - box->left) / width, (box->bottom - box->top) / height);
        if (job->flags->yolo_scores) fprintf(stream, " %.6f", box->score);
        fputc('\n', stream);
    }
    bool failed = ferror(stream);
    failed |= fclose(stream) != 0;
    ingot_status status = failed ? CLI_NO_MEMORY(error)
                                 : ig_file_write(path, &(ig_bytes){text, size}, 1, false, error);
    free(text);
    return status;
}

/* It spends the item's mask. */
static ingot_status write_mask(const cli_job *job, cli_item *item, const char *path,
                               ingot_error *error)
{
    uint8_t *mask = item->results.data;
    if (item->source->kind == IG_MEDIA_VOLUME)
        return ig_nifti_write_labels(path, &item->volume, mask, error);
    /* Black and white, since a viewer shows 0 and 1 alike. */
    if (job->info->class_count == 2)
        for (size_t i = 0, size = cli_mask_size(item); i < size; i++) mask[i] *= UINT8_MAX;
    return ig_mask_write_png(path, mask, item->result.width, item->result.height, error);
}

static ingot_status annotate(const cli_job *job, cli_item *item, ingot_error *error)
{
    const cli_source *source = item->source;
    if (item->result.mask) count_classes(item);
    cli_path path;
    if (cli_result_path(job, source, CLI_ANNOTATED, &path)) {
        CLI_TRY(draw(job, item, error));
        if (source->kind == IG_MEDIA_PICTURE)
            CLI_TRY(source->is_jpeg
                        ? ig_picture_write_jpeg(path.text, &item->picture, JPEG_QUALITY, error)
                        : ig_picture_write_png(path.text, &item->picture, error));
    }
    if (source->kind == IG_MEDIA_VIDEO && cli_result_path(job, source, CLI_PLAIN_RESULT, &path))
        CLI_TRY(ig_make_folder(path.text, error));
    if (!cli_plain_result_path(job, item, &path)) return INGOT_OK;
    return item->result.mask ? write_mask(job, item, path.text, error)
                             : write_yolo(job, &item->result, path.text, error);
}

ingot_status cli_annotate_all(cli_job *job, ingot_error *error)
{
    for (size_t slot; cli_ring_take(&job->ring, CLI_WRITING, &slot);) {
        cli_item *item = &job->items[slot];
        double started = cli_seconds();
        if (item->kind == CLI_ITEM_FRAME) CLI_TRY(annotate(job, item, error));
        item->write_seconds = cli_seconds() - started;
        cli_ring_pass(&job->ring, slot, CLI_REPORTING);
    }
    return INGOT_OK;
}
