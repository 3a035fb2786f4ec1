#include "job.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEFAULT_WORKERS = 16, VOLUME_SLOTS = 2 };

typedef struct {
    pthread_t thread;
    cli_job *job;
    ingot_status (*stage)(cli_job *, ingot_error *);
} worker;

static void *work(void *argument)
{
    const worker *self = argument;
    ingot_error error;
    if (self->stage(self->job, &error) != INGOT_OK) cli_ring_stop(&self->job->ring, &error);
    return NULL;
}

static int default_workers(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    if (cores > 4)
        cores -= 2; /* the threads that feed the device and report must never wait for one */
    return cores < MOST_DEFAULT_WORKERS ? cores : MOST_DEFAULT_WORKERS;
}

static bool writes_only_jpeg(const cli_job *job)
{
    for (size_t i = 0; i < job->sources.count; i++)
        if (!job->sources.items[i].is_jpeg) return false;
    return job->info->task != INGOT_TASK_SEGMENT;
}

/* Gives the stages their threads, and returns how many slots keep them all busy. */
static size_t plan_threads(cli_job *job)
{
    job->decoders = job->writers = 1;
    if (job->info->task == INGOT_TASK_SEGMENT_VOLUME) return VOLUME_SLOTS;
    const cli_sources *sources = &job->sources;
    int workers = job->flags->workers ? job->flags->workers : default_workers();
    size_t pictures = sources->count - sources->video_count;
    bool draws = job->arguments->destination && !job->flags->no_pictures;
    /* Encoding a picture takes about half as long as decoding it, on the same cores. */
    bool shares = draws && !job->flags->workers;
    size_t decoders = shares ? (size_t)(2 * workers + 1) / 3 : (size_t)workers;
    if (pictures) job->decoders = (int)(pictures < decoders ? pictures : decoders);
    if (job->arguments->destination)
        job->writers = sources->video_count || pictures > (size_t)workers ? workers : job->decoders;
    /* PNG is slow enough to need them all. */
    if (shares && writes_only_jpeg(job)) job->writers = (job->decoders + 1) / 2 + 1;
    /* Two for each decoder, so that one slow picture does not stall the others. */
    return job->info->batch * (job->info->in_flight + 1) + 2 * (size_t)job->decoders +
           (size_t)job->writers + 1;
}

static void run_workers(cli_job *job, worker *workers, int count)
{
    int started = 0;
    for (; started < count; started++) {
        worker *next = &workers[started];
        next->job = job;
        next->stage = started == 0               ? cli_report_all
                      : started <= job->decoders ? cli_decode_all
                                                 : cli_annotate_all;
        int cause = pthread_create(&next->thread, NULL, work, next);
        if (!cause) continue;
        ingot_error error;
        cli_error_set(&error, "cannot start a thread: %s", strerror(cause));
        cli_ring_stop(&job->ring, &error);
        break;
    }
    work(&(worker){.job = job, .stage = cli_infer_all});
    while (started) pthread_join(workers[--started].thread, NULL);
}

static void free_items(cli_job *job)
{
    for (size_t i = 0; job->items && i < job->ring.size; i++) {
        cli_item *item = &job->items[i];
        ig_picture_free(&item->picture);
        ig_volume_free(&item->volume);
        free(item->results.data);
    }
    free(job->items);
}

ingot_status cli_run_pipeline(cli_job *job, ingot_error *error)
{
    CLI_TRY(cli_ring_create(&job->ring, plan_threads(job), error));
    job->reading.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->items = calloc(job->ring.size, sizeof *job->items);
    int count = job->decoders + job->writers + 1;
    worker *workers = calloc((size_t)count, sizeof *workers);
    ingot_status status = job->items && workers ? INGOT_OK : CLI_NO_MEMORY(error);
    if (status == INGOT_OK) run_workers(job, workers, count);
    if (status == INGOT_OK) status = cli_ring_outcome(&job->ring, error);
    ig_video_close(job->reading.video);
    free(workers);
    free_items(job);
    cli_ring_free(&job->ring);
    return status;
}
