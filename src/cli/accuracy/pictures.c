/* Samples from pictures, prepared as `detect`, `segment` or `classify` would prepare them. */
#include "samples.h"

#include <string.h>

/* A mask is at most this many times coarser than the picture. */
enum { COARSEST_MASK = 4 };

static ingot_status read_pictures(void *user, size_t index, ingot_host_tensor *inputs,
                                  ingot_error *error)
{
    cli_samples *s = user;
    for (size_t i = 0; i < s->batch; i++) {
        /* The last batch is filled up from the first pictures, since blank ones would count. */
        const char *path = s->sources.items[(index * s->batch + i) % s->sources.count].path;
        CLI_TRY(ig_picture_read(path, s->max_pixels, &s->pictures[i], error));
        s->frames[i] = cli_frame_of(&s->pictures[i]);
    }
    return ingot_vision_prepare(s->preparer, s->frames, s->batch, inputs, error);
}

/* The preparer reads sizes and metadata from an engine, which never runs. */
static ingot_status build_stand_in(const cli_session *session, ingot_options *options,
                                   ingot_engine **out, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    const ingot_tensor_info *input = ingot_network_input(session->network, 0);
    CLI_TRY(ingot_options_set_device(options, "cpu", error));
    if (arguments->shape_count && strcmp(arguments->shapes->name, input->name) == 0) {
        ingot_shape shape = arguments->shapes->range.opt;
        shape.dims[0] = input->shape.dims[0];
        CLI_TRY(ingot_options_set_shape(options, input->name, &shape, error));
    }
    return ingot_engine_build(session->network, options, out, error);
}

static ingot_vision_task guess_task(const ingot_engine *engine)
{
    const ingot_shape *input = &ingot_engine_input(engine, 0)->shape,
                      *output = &ingot_engine_output(engine, 0)->shape;
    int wide_axes = 0;
    for (int axis = 1; axis < output->rank; axis++) wide_axes += output->dims[axis] != 1;
    if (wide_axes <= 1 && ingot_engine_output_count(engine) == 1) return INGOT_TASK_CLASSIFY;
    if (output->rank != 4 || input->rank != 4) return INGOT_TASK_DETECT;
    /* The third axis is a side, whether the channels come first or last. */
    bool is_fine = output->dims[2] == INGOT_DYNAMIC
                       ? ingot_engine_output_count(engine) == 1
                       : output->dims[2] * COARSEST_MASK >= input->dims[2];
    return is_fine ? INGOT_TASK_SEGMENT : INGOT_TASK_DETECT;
}

static ingot_status open_preparer(cli_samples *s, const cli_session *session, ingot_error *error)
{
    const cli_vision_flags *flags = session->arguments->vision;
    if (!session->engine) {
        ingot_options *options;
        CLI_TRY(ingot_options_create(&options, error));
        ingot_status status = build_stand_in(session, options, &s->engine, error);
        ingot_options_free(options);
        CLI_TRY(status);
    }
    const ingot_engine *engine = session->engine ? session->engine : s->engine;
    ingot_vision_task task = flags->has_task ? flags->task : guess_task(engine);
    if (ingot_vision_create_preparer(engine, task, flags->options, &s->preparer, error) != INGOT_OK)
        return CLI_FAIL(error, "cannot prepare pictures for this model: %s; .npy files would do",
                        error->message);
    if (session->arguments->command & CLI_VISION) return INGOT_OK;
    cli_note("preparing the pictures as `ingot %s` does%s", cli_task_name(task),
             flags->has_task ? "" : ", judging by the outputs (see --task)");
    cli_note_lines(ingot_vision_get_info(s->preparer)->assumptions);
    return INGOT_OK;
}

ingot_status cli_open_pictures(cli_samples *out, const cli_session *session, cli_paths paths,
                               ingot_error *error)
{
    const cli_sources *sources = &out->sources;
    CLI_TRY(cli_sources_list(&out->sources, session->arguments, paths, false, error));
    if (sources->refused_count)
        return CLI_FAIL(error, "%zu of the samples cannot be used, as named above",
                        sources->refused_count);
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i].kind == IG_MEDIA_VIDEO)
            return CLI_FAIL(error, "'%s' is a video; give some of its frames as pictures",
                            sources->items[i].path);
    CLI_TRY(open_preparer(out, session, error));
    size_t batch = ingot_vision_get_info(out->preparer)->batch;
    out->pictures = IG_ARENA_NEW(&out->arena, ig_picture, batch);
    out->frames = IG_ARENA_NEW(&out->arena, ingot_frame, batch);
    if (!out->pictures || !out->frames) return CLI_NO_MEMORY(error);
    out->batch = batch;
    int64_t max_pixels = session->arguments->vision->max_pixels;
    out->max_pixels = max_pixels ? max_pixels : IG_DEFAULT_MAX_PIXELS;
    out->samples = (ingot_samples){(sources->count + batch - 1) / batch, read_pictures, out};
    return INGOT_OK;
}
