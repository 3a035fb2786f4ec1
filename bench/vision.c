/* Measures what a detector adds to its network, on seeded 1080p frames, against the targets:
 * pre- and post-processing under 10% of the network's time, and on a GPU a stream from host memory
 * at 85% of the network's own rate or the copy's, whichever is lower. */
#include "ingot/vision.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_MISSED = 3 };
enum { WIDTH = 1920, HEIGHT = 1080, FRAME_BYTES = WIDTH * HEIGHT * 3 };
/* More frames than a cache holds. */
enum { FRAME_COUNT = 32, MAX_BATCH = FRAME_COUNT, CANDIDATES = 200, CANDIDATE_ROOM = 4096 };
/* Each slot in flight must have run twice before its launches are recorded. */
enum { WARM_UP_BATCHES = 9, ROUNDS = 3 };

static const double most_overhead = 0.10, least_share = 0.85, seconds_a_round = 0.7;

static ingot_error error;

#define MUST(call) must(call, #call)

static void must(ingot_status status, const char *call)
{
    if (status == INGOT_OK) return;
    fprintf(stderr, "%.*s: %s\n", (int)strcspn(call, "("), call, error.message);
    exit(EXIT_FAILURE);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef struct {
    ingot_engine *engine;
    ingot_vision_options *options;
    ingot_vision *detector;
    bool gpu;
    size_t batch, frame_count;
    uint8_t *pageable, *pinned, *device;
} bench;

/* A model is built in FP16 for the batch; an engine file is taken as it is. */
static void open_engine(bench *b, const char *path, const char *device)
{
    ingot_options *options;
    MUST(ingot_options_create(&options, &error));
    MUST(ingot_options_set_device(options, device, &error));
    if (ingot_is_engine_file(path)) {
        MUST(ingot_engine_load(path, options, &b->engine, &error));
    } else {
        ingot_network *network;
        ingot_shape shape;
        MUST(ingot_network_load(path, &network, &error));
        MUST(ingot_vision_input_shape(network, INGOT_TASK_DETECT, b->options, &shape, &error));
        MUST(ingot_options_set_shape(options, ingot_network_input(network, 0)->name, &shape,
                                     &error));
        if (strcmp(device, "cpu") != 0) {
            MUST(ingot_options_set_precision(options, INGOT_PRECISION_FP16, &error));
            MUST(ingot_options_set_io_type(options, INGOT_FLOAT16, &error));
        }
        MUST(ingot_engine_build(network, options, &b->engine, &error));
        ingot_network_free(network);
    }
    ingot_options_free(options);
    b->gpu = ingot_engine_get_info(b->engine)->device_kind != INGOT_DEVICE_CPU;
}

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

/* Noisy rectangles, so that scores differ from place to place. */
static void paint(uint8_t *pixels, uint32_t seed)
{
    for (int shape = 0; shape < 40; shape++) {
        size_t width = shape ? 30 + next_random(&seed) % 400 : WIDTH;
        size_t height = shape ? 30 + next_random(&seed) % 400 : HEIGHT;
        size_t left = next_random(&seed) % (WIDTH - width + 1);
        size_t top = next_random(&seed) % (HEIGHT - height + 1);
        uint32_t colour = next_random(&seed);
        for (size_t y = top; y < top + height; y++)
            for (size_t i = 3 * left; i < 3 * (left + width); i++)
                pixels[y * WIDTH * 3 + i] =
                    (uint8_t)(colour >> i % 3 * 8 ^ next_random(&seed) >> 19);
    }
}

static void make_frames(bench *b)
{
    b->frame_count = FRAME_COUNT / b->batch * b->batch;
    size_t bytes = b->frame_count * FRAME_BYTES;
    if (!(b->pageable = malloc(bytes))) {
        perror("malloc");
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < b->frame_count; i++)
        paint(b->pageable + i * FRAME_BYTES, (uint32_t)i + 1);
    MUST(ingot_device_alloc(b->engine, bytes, (void **)&b->device, &error));
    MUST(ingot_device_write(b->engine, b->device, b->pageable, bytes, &error));
    if (!b->gpu) return;
    MUST(ingot_pinned_alloc(b->engine, bytes, (void **)&b->pinned, &error));
    memcpy(b->pinned, b->pageable, bytes);
}

static void list_frames(const bench *b, const uint8_t *pixels, size_t first, size_t count,
                        ingot_frame *frames)
{
    for (size_t i = 0; i < count; i++)
        frames[i] = (ingot_frame){
            .data = pixels + (first + i) % b->frame_count * FRAME_BYTES,
            .width = WIDTH,
            .height = HEIGHT,
            .memory = pixels == b->device ? INGOT_MEMORY_DEVICE : INGOT_MEMORY_HOST,
        };
}

static void make_detector(bench *b, float min_score, float max_iou, int limit)
{
    ingot_vision_free(b->detector);
    MUST(ingot_vision_options_set_min_score(b->options, min_score, &error));
    MUST(ingot_vision_options_set_max_iou(b->options, max_iou, &error));
    MUST(ingot_vision_options_set_max_detections(b->options, limit, &error));
    MUST(ingot_vision_create(b->engine, INGOT_TASK_DETECT, b->options, &b->detector, &error));
}

static double candidates_over(const ingot_vision_result *all, float threshold)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        for (size_t k = 0; k < all->frames[i]->detection_count; k++)
            count += all->frames[i]->detections[k].score > threshold;
    return (double)count / (double)all->count;
}

/* With nothing suppressed, the detections are the best candidates. Where scores tie, the threshold
 * errs towards more of them. */
static float find_threshold(bench *b)
{
    ingot_frame frames[FRAME_COUNT];
    const ingot_vision_result *all;
    list_frames(b, b->device, 0, b->frame_count, frames);
    make_detector(b, 0, 1, CANDIDATE_ROOM);
    MUST(ingot_vision_run(b->detector, frames, b->frame_count, &all, &error));
    float low = 0, high = 1;
    for (int step = 0; step < 40; step++) {
        float middle = (low + high) / 2;
        *(candidates_over(all, middle) >= CANDIDATES ? &low : &high) = middle;
    }
    printf("a score over %.6g passes %.0f candidates a frame\n", low, candidates_over(all, low));
    return low;
}

typedef struct {
    double frames_a_second, detections;
    ingot_stage_times times; /* for one batch */
} measurement;

static void add_batch(measurement *m, const ingot_vision_result *result, double share)
{
    m->times.upload += share * result->times.upload;
    m->times.pre += share * result->times.pre;
    m->times.network += share * result->times.network;
    m->times.post += share * result->times.post;
    m->times.download += share * result->times.download;
    for (size_t i = 0; i < result->count; i++)
        m->detections += share * (double)result->frames[i]->detection_count / (double)result->count;
}

/* Frames on the device go a batch at a time, so that each stage has it to itself. Of the others, as
 * many are in flight as the detector takes. */
static measurement stream_batches(const bench *b, const uint8_t *pixels, size_t batches)
{
    size_t in_flight = pixels == b->device ? 1 : ingot_vision_get_info(b->detector)->in_flight;
    measurement m = {0};
    double began = seconds_now();
    for (size_t sent = 0, done = 0; done < batches; done++) {
        for (; sent < batches && sent < done + in_flight; sent++) {
            ingot_frame frames[MAX_BATCH];
            list_frames(b, pixels, sent * b->batch, b->batch, frames);
            MUST(ingot_vision_submit(b->detector, frames, b->batch, &error));
        }
        const ingot_vision_result *result;
        MUST(ingot_vision_collect(b->detector, &result, &error));
        add_batch(&m, result, 1 / (double)batches);
    }
    m.frames_a_second = (double)(batches * b->batch) / (seconds_now() - began);
    return m;
}

static int by_rate(const void *a, const void *b)
{
    double first = ((const measurement *)a)->frames_a_second;
    double second = ((const measurement *)b)->frames_a_second;
    return (first > second) - (first < second);
}

/* The median of a few rounds. */
static measurement measure(const bench *b, const uint8_t *pixels, const char *source)
{
    measurement rounds[ROUNDS];
    stream_batches(b, pixels, WARM_UP_BATCHES);
    double rate = stream_batches(b, pixels, WARM_UP_BATCHES).frames_a_second;
    size_t batches = (size_t)fmax(WARM_UP_BATCHES, seconds_a_round * rate / (double)b->batch);
    for (int i = 0; i < ROUNDS; i++) rounds[i] = stream_batches(b, pixels, batches);
    qsort(rounds, ROUNDS, sizeof *rounds, by_rate);
    measurement m = rounds[ROUNDS / 2];
    printf("from %-8s %8.1f frames/s, %.0f detections a frame; ms a batch: upload %.3f, pre %.3f, "
           "network %.3f, post %.3f, download %.3f\n",
           source, m.frames_a_second, m.detections, m.times.upload, m.times.pre, m.times.network,
           m.times.post, m.times.download);
    return m;
}

/* Frames a second that the bus carries from pinned memory. */
static double copy_rate(const bench *b)
{
    double best = 0;
    for (int i = 0; i < 2 * ROUNDS; i++) {
        double began = seconds_now();
        MUST(ingot_device_write(b->engine, b->device, b->pinned, b->frame_count * FRAME_BYTES,
                                &error));
        best = fmax(best, (double)b->frame_count / (seconds_now() - began));
    }
    return best;
}

static bool judge(const char *what, double share, bool at_most, double target)
{
    bool met = at_most ? share < target : share >= target;
    printf("%s: %.1f%% (target: %s %.0f%%) %s\n", what, 100 * share, at_most ? "under" : "at least",
           100 * target, met ? "met" : "MISSED");
    return met;
}

static bool judge_streams(const bench *b, double network_milliseconds)
{
    double network = 1e3 * (double)b->batch / network_milliseconds, copy = copy_rate(b);
    double pinned = measure(b, b->pinned, "pinned").frames_a_second;
    double pageable = measure(b, b->pageable, "pageable").frames_a_second;
    printf("the network alone gives %.1f frames/s, and the copy alone %.1f\n", network, copy);
    double bound = fmin(network, copy);
    bool met = judge("stream from pinned memory, of the lower", pinned / bound, false, least_share);
    return judge("stream from pageable memory, of the lower", pageable / bound, false,
                 least_share) &&
           met;
}

int main(int argc, char **argv)
{
    bench b = {.batch = argc == 4 ? strtoul(argv[2], NULL, 10) : 0};
    if (b.batch < 1 || b.batch > MAX_BATCH) {
        fprintf(stderr, "usage: %s MODEL|ENGINE BATCH cpu|cuda[:N]   (BATCH from 1 to %d)\n",
                argv[0], MAX_BATCH);
        return 2;
    }
    MUST(ingot_vision_options_create(&b.options, &error));
    MUST(ingot_vision_options_set_batch(b.options, (int)b.batch, &error));
    open_engine(&b, argv[1], argv[3]);
    printf("%s, batch %zu, on %s\n", argv[1], b.batch,
           ingot_engine_get_info(b.engine)->device_name);
    make_frames(&b);
    make_detector(&b, find_threshold(&b), 0.45F, 300);
    puts(ingot_vision_get_info(b.detector)->assumptions);

    ingot_stage_times times = measure(&b, b.device, "device").times;
    bool met = judge("pre- and post-processing, of the network's time",
                     (times.pre + times.post) / times.network, true, most_overhead);
    if (b.gpu && !judge_streams(&b, times.network)) met = false;

    ingot_vision_free(b.detector);
    ingot_vision_options_free(b.options);
    ingot_pinned_free(b.engine, b.pinned);
    ingot_device_free(b.engine, b.device);
    ingot_engine_free(b.engine);
    free(b.pageable);
    return met ? 0 : EXIT_MISSED;
}
