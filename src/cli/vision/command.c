/* detect, segment and classify: from the arguments to a job, and its closing summary. */
#include "cli/commands.h"
#include "cli/destination.h"
#include "coco.h"
#include "media/lines.h"
#include "naming.h"

#include <signal.h>
#include <string.h>

enum { VOLUME_RANK = 5, USUAL_BATCH = 4, LEAST_PICTURES_FOR_BATCHES = 16 };

static ingot_vision_task task_of(const cli_session *session)
{
    ingot_vision_task task = session->arguments->vision->task;
    bool volumes = session->input_count && session->inputs[0].info.shape.rank == VOLUME_RANK;
    return volumes && task == INGOT_TASK_SEGMENT ? INGOT_TASK_SEGMENT_VOLUME : task;
}

static ingot_status read_names(const cli_vision_flags *flags, ingot_error *error)
{
    ig_lines lines;
    CLI_TRY(ig_lines_read(flags->names, &lines, error));
    ingot_status status =
        lines.count
            ? ingot_vision_options_set_class_names(flags->options, lines.items, lines.count, error)
            : CLI_FAIL(error, "'%s' has no class names", flags->names);
    ig_lines_free(&lines);
    return status;
}

/* A model gets a fixed batch, so that its kernels are timed. 0 leaves the choice to the library. */
static int64_t choose_batch(const cli_session *session, const cli_job *job, ingot_vision_task task)
{
    if (job->flags->batch || !session->input_count) return job->flags->batch;
    const ingot_shape *shape = &session->inputs[0].info.shape;
    if (shape->rank && shape->dims[0] != INGOT_DYNAMIC)
        return session->arguments->shape_count ? shape->dims[0] : 0;
    if (session->engine) return 0;
    bool many = job->sources.video_count || job->sources.count >= LEAST_PICTURES_FOR_BATCHES;
    return many && task != INGOT_TASK_SEGMENT_VOLUME ? USUAL_BATCH : 1;
}

static ingot_status build_model(cli_session *session, ingot_vision_task task, ingot_error *error)
{
    ingot_shape wanted;
    CLI_TRY(ingot_vision_input_shape(session->network, task, session->arguments->vision->options,
                                     &wanted, error));
    ingot_shape *shape = &session->inputs[0].info.shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == INGOT_DYNAMIC) shape->dims[axis] = wanted.dims[axis];
    return cli_session_build(session, error);
}

/* The library's errors speak of its options, which have other names here. */
static ingot_status fail_with_flag(ingot_error *error)
{
    static const char *const flags[][2] = {{"set the layout", "--layout"},
                                           {"set the anchors", "--anchors"},
                                           {"set the size", "--size and --batch"},
                                           {"set the fit", "--resize"}};
    for (size_t i = 0; i < CLI_COUNT(flags); i++)
        if (strstr(error->message, flags[i][0])) cli_error_append(error, " (see %s)", flags[i][1]);
    return INGOT_INVALID_ARGUMENT;
}

static ingot_status prepare(cli_session *session, cli_job *job, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    const cli_vision_flags *flags = job->flags;
    if (arguments->destination) CLI_TRY(cli_check_output_folder(arguments->destination, error));
    if (flags->names) CLI_TRY(read_names(flags, error));
    CLI_TRY(cli_session_open(session, error));
    ingot_vision_task task = task_of(session);
    CLI_TRY(cli_sources_list(&job->sources, arguments,
                             (cli_paths){arguments->files, arguments->file_count},
                             task == INGOT_TASK_SEGMENT_VOLUME, error));

    int64_t batch = choose_batch(session, job, task);
    if (batch) CLI_TRY(ingot_vision_options_set_batch(flags->options, (int)batch, error));
    ingot_vision_options_set_log(flags->options, cli_show_log, NULL);
    if (!session->engine) CLI_TRY(build_model(session, task, error));
    job->engine = session->engine;
    if (ingot_vision_create(job->engine, task, flags->options, &job->vision, error) != INGOT_OK)
        return fail_with_flag(error);
    job->info = ingot_vision_get_info(job->vision);
    cli_note_lines(job->info->assumptions);

    if (flags->save_coco) CLI_TRY(cli_coco_prepare(job, error));
    return arguments->destination ? cli_name_results(job, error) : INGOT_OK;
}

static void summarize(const cli_session *session, const cli_job *job, double seconds)
{
    const char *unit = job->info->task == INGOT_TASK_SEGMENT_VOLUME ? "volume"
                       : job->sources.video_count                   ? "frame"
                                                                    : "picture";
    if (job->cut_count > 1)
        cli_warn("--max-detections cut the results of %zu %ss", job->cut_count, unit);
    if (job->lines_path) cli_note("wrote '%s'", job->lines_path);
    if (job->coco_path) cli_note("wrote '%s'", job->coco_path);
    if (!job->frame_count) return;
    double count = (double)job->frame_count;
    cli_note("%zu %s%s in %.3f s, %.2f a second, on %s", job->frame_count, unit,
             cli_plural(job->frame_count), seconds, count / seconds,
             cli_session_device(session).text);
    const ingot_stage_times *times = &job->device_times;
    cli_note("ms a %s: decode %.3f, upload %.3f, pre %.3f, network %.3f, post %.3f, "
             "download %.3f, write %.3f (batch %zu, %d decoder%s, %d writer%s)",
             unit, 1e3 * job->decode_seconds / count, times->upload / count, times->pre / count,
             times->network / count, times->post / count, times->download / count,
             1e3 * job->write_seconds / count, job->info->batch, job->decoders,
             cli_plural(job->decoders), job->writers, cli_plural(job->writers));
}

static ingot_status run(const cli_session *session, cli_job *job, ingot_error *error)
{
    signal(SIGPIPE, SIG_IGN); /* a reader that leaves is an error, so no temporary file stays */
    double started = cli_seconds();
    cli_hold_interrupts();
    ingot_status status = cli_run_pipeline(job, error);
    cli_release_interrupts();
    CLI_TRY(status);
    summarize(session, job, cli_seconds() - started);
    size_t refused = job->sources.refused_count, skipped = refused + job->failed_count;
    if (!skipped) return INGOT_OK;
    return CLI_FAIL(error, "skipped %zu of %zu source%s, as named above", skipped,
                    job->sources.count + refused, cli_plural(job->sources.count + refused));
}

ingot_status cli_see(cli_session *session, ingot_error *error)
{
    cli_job job = {.arguments = session->arguments, .flags = session->arguments->vision};
    ingot_status status = prepare(session, &job, error);
    if (status == INGOT_OK) status = run(session, &job, error);
    ingot_vision_free(job.vision);
    cli_sources_free(&job.sources);
    return status;
}
