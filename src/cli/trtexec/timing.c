/* The timed runs. Each stream has a context and memory of its own, and two runs in flight, so that
 * the device never waits for the host. */
#include "job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { IN_FLIGHT = 2, MARKS = 4, MOST_TIMINGS = 1 << 22 };

typedef struct {
    void *host, *device; /* the same memory on the CPU */
    size_t bytes;
} buffer;

typedef struct {
    ingot_event *marks[MARKS]; /* around the upload, the computing and the download */
    trt_timing timing;
    bool is_queued;
} flight;

typedef struct {
    ingot_context *context;
    void *stream;
    buffer *buffers; /* the inputs, then the outputs */
    flight flights[IN_FLIGHT];
} lane;

typedef struct {
    trt_job *job;
    const ingot_engine *engine;
    bool on_gpu;
    lane *lanes;
    ingot_event *origin;
    double started; /* on the host's clock, as the origin is on the device's */
    size_t room;    /* for timings */
} timer;

static void sleep_for(double milliseconds)
{
    double seconds = fmin(milliseconds / 1e3, INT32_MAX);
    if (seconds > 0)
        nanosleep(&(struct timespec){(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}, NULL);
}

static ingot_status allocate(const timer *t, buffer *b, size_t bytes, ingot_error *error)
{
    b->bytes = bytes;
    CLI_TRY(ingot_pinned_alloc(t->engine, bytes, &b->host, error));
    if (t->on_gpu) return ingot_device_alloc(t->engine, bytes, &b->device, error);
    b->device = b->host;
    return INGOT_OK;
}

static ingot_status open_lane(const timer *t, lane *l, ingot_error *error)
{
    const cli_session *session = &t->job->session;
    l->buffers = calloc(session->input_count + session->output_count, sizeof *l->buffers);
    if (!l->buffers) return CLI_NO_MEMORY(error);
    CLI_TRY(ingot_context_create(t->engine, &l->context, error));
    CLI_TRY(ingot_stream_create(t->engine, &l->stream, error));
    for (int i = 0; i < IN_FLIGHT * MARKS; i++)
        CLI_TRY(ingot_event_create(t->engine, &l->flights[i / MARKS].marks[i % MARKS], error));
    buffer *b = l->buffers;
    for (size_t i = 0; i < session->input_count; i++, b++) {
        const cli_tensor *x = &session->inputs[i].tensor;
        CLI_TRY(allocate(t, b, x->bytes, error));
        memcpy(b->host, x->data, x->bytes);
        CLI_TRY(ingot_device_write(t->engine, b->device, x->data, x->bytes, error));
        CLI_TRY(ingot_context_set_shape(l->context, i, &x->shape, error));
        CLI_TRY(ingot_context_bind_input(l->context, i, b->device, b->bytes, INGOT_MEMORY_DEVICE,
                                         error));
    }
    for (size_t i = 0; i < session->output_count; i++, b++) {
        if (ingot_engine_output_is_sized_by_data(t->engine, i)) continue;
        CLI_TRY(allocate(t, b, session->outputs[i].tensor.bytes, error));
        CLI_TRY(ingot_context_bind_output(l->context, i, b->device, b->bytes, INGOT_MEMORY_DEVICE,
                                          error));
    }
    return INGOT_OK;
}

static void close_lane(const timer *t, lane *l)
{
    const cli_session *session = &t->job->session;
    if (l->stream) ingot_stream_synchronize(t->engine, l->stream, NULL);
    ingot_context_free(l->context);
    for (size_t i = 0; l->buffers && i < session->input_count + session->output_count; i++) {
        if (t->on_gpu) ingot_device_free(t->engine, l->buffers[i].device);
        ingot_pinned_free(t->engine, l->buffers[i].host);
    }
    for (int i = 0; i < IN_FLIGHT * MARKS; i++)
        ingot_event_free(t->engine, l->flights[i / MARKS].marks[i % MARKS]);
    ingot_stream_free(t->engine, l->stream);
    free(l->buffers);
}

static ingot_status transfer(const timer *t, const lane *l, const buffer *buffers, size_t count,
                             ingot_copy_kind kind, ingot_error *error)
{
    const bool uploads = kind == INGOT_COPY_TO_DEVICE;
    for (const buffer *b = buffers; t->on_gpu && t->job->settings->transfers && b < buffers + count;
         b++)
        CLI_TRY(ingot_stream_copy(t->engine, l->stream, uploads ? b->device : b->host,
                                  uploads ? b->host : b->device, b->bytes, kind, error));
    return INGOT_OK;
}

static ingot_status queue_run(const timer *t, const lane *l, flight *f, ingot_error *error)
{
    const cli_session *session = &t->job->session;
    CLI_TRY(ingot_event_record(t->engine, f->marks[0], l->stream, error));
    CLI_TRY(transfer(t, l, l->buffers, session->input_count, INGOT_COPY_TO_DEVICE, error));
    CLI_TRY(ingot_event_record(t->engine, f->marks[1], l->stream, error));
    f->timing.start[TRT_ENQUEUE] = 1e3 * (cli_seconds() - t->started);
    CLI_TRY(ingot_context_enqueue(l->context, l->stream, error));
    f->timing.end[TRT_ENQUEUE] = 1e3 * (cli_seconds() - t->started);
    CLI_TRY(ingot_event_record(t->engine, f->marks[2], l->stream, error));
    CLI_TRY(transfer(t, l, l->buffers + session->input_count, session->output_count,
                     INGOT_COPY_TO_HOST, error));
    f->is_queued = true;
    return ingot_event_record(t->engine, f->marks[3], l->stream, error);
}

static ingot_status keep_timing(timer *t, const trt_timing *timing, ingot_error *error)
{
    trt_job *job = t->job;
    if (timing->start[TRT_COMPUTE] < job->settings->warm_up_ms) {
        job->warm_up_count++;
        return INGOT_OK;
    }
    if (job->timing_count == MOST_TIMINGS) return INGOT_OK;
    if (job->timing_count == t->room) {
        t->room = 2 * t->room + 1024;
        trt_timing *grown = realloc(job->timings, t->room * sizeof *grown);
        if (!grown) return CLI_NO_MEMORY(error);
        job->timings = grown;
    }
    job->timings[job->timing_count++] = *timing;
    return INGOT_OK;
}

static ingot_status land(timer *t, flight *f, ingot_error *error)
{
    if (!f->is_queued) return INGOT_OK;
    f->is_queued = false;
    double at[MARKS];
    for (int i = 0; i < MARKS; i++)
        CLI_TRY(ingot_event_elapsed(t->engine, t->origin, f->marks[i], &at[i], error));
    if (!t->on_gpu || !t->job->settings->transfers) at[0] = at[1], at[3] = at[2];
    for (int i = 0; i + 1 < MARKS; i++) {
        f->timing.start[TRT_UPLOAD + i] = at[i];
        f->timing.end[TRT_UPLOAD + i] = at[i + 1];
    }
    return keep_timing(t, &f->timing, error);
}

static bool has_enough(const timer *t)
{
    const trt_job *job = t->job;
    const trt_settings *s = job->settings;
    double wanted = fmin(fmax(1, (double)s->iterations * s->streams), MOST_TIMINGS);
    return (double)job->timing_count >= wanted &&
           cli_seconds() - t->started >= s->warm_up_ms / 1e3 + s->seconds;
}

static ingot_status run_all(timer *t, ingot_error *error)
{
    const trt_settings *s = t->job->settings;
    for (int i = 0; i < s->streams; i++) CLI_TRY(open_lane(t, &t->lanes[i], error));
    CLI_TRY(ingot_event_create(t->engine, &t->origin, error));
    sleep_for(s->sleep_ms);
    CLI_TRY(ingot_event_record(t->engine, t->origin, t->lanes[0].stream, error));
    CLI_TRY(ingot_event_synchronize(t->engine, t->origin, error));
    t->started = cli_seconds();
    /* A run on the CPU is over once it is queued. */
    const int depth = t->on_gpu ? IN_FLIGHT : 1;
    int turn = 0;
    for (; !has_enough(t) && cli_check_interrupt(error) == INGOT_OK; turn = (turn + 1) % depth) {
        for (lane *l = t->lanes; l < t->lanes + s->streams; l++)
            CLI_TRY(queue_run(t, l, &l->flights[turn], error));
        for (lane *l = t->lanes; l < t->lanes + s->streams; l++)
            CLI_TRY(land(t, &l->flights[(turn + 1) % depth], error));
        sleep_for(s->idle_ms);
    }
    for (int i = 0; i < s->streams * IN_FLIGHT; i++)
        CLI_TRY(land(t, &t->lanes[i / IN_FLIGHT].flights[i % IN_FLIGHT], error));
    return isinf(s->seconds) && t->job->timing_count ? INGOT_OK : cli_check_interrupt(error);
}

ingot_status trt_time_runs(trt_job *job, ingot_error *error)
{
    timer t = {job, job->session.engine, .lanes = calloc(job->settings->streams, sizeof *t.lanes)};
    if (!t.lanes) return CLI_NO_MEMORY(error);
    t.on_gpu = ingot_engine_get_info(t.engine)->device_kind == INGOT_DEVICE_CUDA;
    cli_hold_interrupts();
    ingot_status status = run_all(&t, error);
    cli_release_interrupts();
    for (int i = 0; i < job->settings->streams; i++) close_lane(&t, &t.lanes[i]);
    ingot_event_free(t.engine, t.origin);
    free(t.lanes);
    return status;
}
