#include "base/file.h"
#include "coco.h"
#include "lines.h"
#include "naming.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file that grows under a temporary name, and gets its own only when it is whole. */
typedef struct {
    const char *path;
    char temporary[PATH_MAX];
    FILE *file; /* NULL where it is not asked for */
} growing_file;

typedef struct {
    cli_job *job;
    growing_file lines, coco;
    size_t coco_entries;
    ig_video_writer *video;
    bool to_terminal;
} reporter;

static ingot_status cannot_write(const growing_file *growing, ingot_error *error)
{
    return CLI_FAIL(error, "cannot write '%s': %s", growing->path, strerror(errno));
}

static ingot_status start_file(growing_file *growing, const char *path, ingot_error *error)
{
    growing->path = path;
    if (!path) return INGOT_OK;
    int descriptor = ig_file_open_temporary(path, growing->temporary);
    if (descriptor < 0) return cannot_write(growing, error);
    growing->file = fdopen(descriptor, "w");
    if (growing->file) return INGOT_OK;
    close(descriptor);
    unlink(growing->temporary);
    return CLI_NO_MEMORY(error);
}

static ingot_status check_file(const growing_file *growing, ingot_error *error)
{
    return ferror(growing->file) ? cannot_write(growing, error) : INGOT_OK;
}

/* Keeps the file only if all went well, and passes on the status. */
static ingot_status end_file(growing_file *growing, ingot_status status, ingot_error *error)
{
    if (!growing->file) return status;
    if (status == INGOT_OK) status = check_file(growing, error);
    bool closed = fclose(growing->file) == 0;
    if (status == INGOT_OK && (!closed || rename(growing->temporary, growing->path) != 0))
        status = cannot_write(growing, error);
    if (status != INGOT_OK) unlink(growing->temporary);
    return status;
}

static ingot_status write_lines(const reporter *reporting, const cli_item *item, const cJSON *line,
                                ingot_error *error)
{
    if (reporting->lines.file) {
        CLI_TRY(cli_json_write(reporting->lines.file, line, error));
        CLI_TRY(check_file(&reporting->lines, error));
    }
    if (reporting->to_terminal) cli_clear_progress();
    if (reporting->job->arguments->json)
        CLI_TRY(cli_json_write(stdout, line, error));
    else
        cli_print_result(reporting->job, item);
    if (fflush(stdout) == 0 && !ferror(stdout)) return INGOT_OK;
    return CLI_FAIL(error, "cannot write to standard output: %s", strerror(errno));
}

static ingot_status add_to_video(reporter *reporting, cli_item *item, ingot_error *error)
{
    cli_path path;
    if (!cli_result_path(reporting->job, item->source, CLI_ANNOTATED, &path)) return INGOT_OK;
    if (!reporting->video)
        CLI_TRY(ig_video_create(path.text, &item->video, &reporting->video, error));
    return ig_video_write(reporting->video, &item->picture, error);
}

static ingot_status report_frame(reporter *reporting, cli_item *item, ingot_error *error)
{
    cli_job *job = reporting->job;
    job->frame_count++;
    if (item->result.cut && job->cut_count++ == 0)
        cli_warn("'%s' has more than the %zu detections kept; raise --max-detections or --score",
                 item->source->path, item->result.detection_count);
    if (item->source->kind == IG_MEDIA_VIDEO) CLI_TRY(add_to_video(reporting, item, error));
    if (reporting->coco.file) {
        CLI_TRY(cli_coco_write(job, item, reporting->coco.file, &reporting->coco_entries, error));
        CLI_TRY(check_file(&reporting->coco, error));
    }
    cJSON *line = job->arguments->json || reporting->lines.file ? cli_result_json(job, item) : NULL;
    ingot_status status = write_lines(reporting, item, line, error);
    cJSON_Delete(line);
    return status;
}

/* A video that breaks off keeps the frames that it gave, as their lines are already out. */
static ingot_status report_end(reporter *reporting, const cli_item *item, ingot_error *error)
{
    if (item->kind == CLI_ITEM_FAILURE) {
        reporting->job->failed_count++;
        if (item->frame)
            cli_warn("skipped from frame %lld on: %s", (long long)item->frame,
                     item->failure.message);
        else
            cli_report_skipped(&item->failure);
    }
    ig_video_writer *video = reporting->video;
    reporting->video = NULL;
    return video ? ig_video_finish(video, error) : INGOT_OK;
}

static void show_progress(const cli_job *job, const cli_item *item)
{
    size_t done = (size_t)(item->source - job->sources.items) + 1, total = job->sources.count;
    if (item->kind != CLI_ITEM_FRAME || item->source->kind != IG_MEDIA_VIDEO) {
        cli_show_progress(NULL, "file", done, total);
        return;
    }
    char stage[64];
    snprintf(stage, sizeof stage, "file %zu/%zu, frame", done, total);
    int64_t frames = item->frame + 1, expected = item->video.frame_count;
    cli_show_progress(NULL, stage, (size_t)frames, (size_t)(expected > frames ? expected : frames));
}

static void release_large_buffers(cli_item *item)
{
    ig_volume_free(&item->volume);
    item->volume = (ig_volume){0};
    if (item->picture.capacity <= CLI_MOST_KEPT_BYTES) return;
    ig_picture_free(&item->picture);
    free(item->results.data);
    item->picture = (ig_picture){0};
    item->results = (cli_buffer){0};
}

static ingot_status report_items(reporter *reporting, ingot_error *error)
{
    cli_job *job = reporting->job;
    CLI_TRY(start_file(&reporting->lines, job->lines_path, error));
    CLI_TRY(start_file(&reporting->coco, job->coco_path, error));
    for (size_t slot; cli_ring_take(&job->ring, CLI_REPORTING, &slot);) {
        cli_item *item = &job->items[slot];
        double started = cli_seconds();
        CLI_TRY(item->kind == CLI_ITEM_FRAME ? report_frame(reporting, item, error)
                                             : report_end(reporting, item, error));
        job->decode_seconds += item->decode_seconds;
        job->write_seconds += item->write_seconds + cli_seconds() - started;
        show_progress(job, item);
        release_large_buffers(item);
        cli_ring_pass(&job->ring, slot, CLI_DECODING);
    }
    if (reporting->coco.file) cli_coco_end(reporting->coco.file, reporting->coco_entries);
    return cli_ring_outcome(&job->ring, error);
}

ingot_status cli_report_all(cli_job *job, ingot_error *error)
{
    reporter reporting = {.job = job, .to_terminal = isatty(STDOUT_FILENO)};
    ingot_status status = report_items(&reporting, error);
    ig_video_abandon(reporting.video);
    cli_clear_progress();
    return end_file(&reporting.coco, end_file(&reporting.lines, status, error), error);
}
