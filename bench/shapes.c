/* What a profile and a change of shapes cost: bench_shapes MODEL DEVICE
 * MODEL has one float32 input, whose first axis alone is dynamic, and one float32 output. */
#include "ingot/ingot.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_MISSED = 3 };
enum { ROUNDS = 21, RUNS_A_SAMPLE = 5 };
static const double most_change_ms = 1, most_slowdown = 1.1, most_difference = 0.01;

static ingot_error error;

static void need(ingot_status status)
{
    if (status == INGOT_OK) return;
    fprintf(stderr, "bench_shapes: %s\n", error.message);
    exit(1);
}

typedef struct {
    ingot_engine *engine;
    ingot_context *context;
    ingot_shape shape;
    void *input, *output;
} runner;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples)
{
    qsort(samples, ROUNDS, sizeof *samples, ascending);
    return samples[ROUNDS / 2];
}

static size_t count_of(const ingot_shape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= (size_t)shape->dims[axis];
    return count;
}

static float *floats(size_t count)
{
    float *values = calloc(count + 1, sizeof *values);
    if (!values) exit(1);
    return values;
}

/* Returns the output's elements. */
static size_t set_batch(runner *r, int64_t batch)
{
    ingot_shape output;
    r->shape.dims[0] = batch;
    need(ingot_context_set_shape(r->context, 0, &r->shape, &error));
    need(ingot_context_output_shape(r->context, 0, &output, &error));
    return count_of(&output);
}

static void bind_memory(runner *r, int64_t batch)
{
    size_t output_bytes = set_batch(r, batch) * sizeof(float), count = count_of(&r->shape);
    float *values = floats(count);
    for (size_t i = 0; i < count; i++) values[i] = (float)(i * 7919 % 256) / 256;
    size_t bytes = count * sizeof *values;
    need(ingot_device_alloc(r->engine, bytes, &r->input, &error));
    need(ingot_device_alloc(r->engine, output_bytes, &r->output, &error));
    need(ingot_device_write(r->engine, r->input, values, bytes, &error));
    need(ingot_context_bind_input(r->context, 0, r->input, bytes, INGOT_MEMORY_DEVICE, &error));
    need(ingot_context_bind_output(r->context, 0, r->output, output_bytes, INGOT_MEMORY_DEVICE,
                                   &error));
    free(values);
}

static runner build(const ingot_network *network, ingot_options *options, const int64_t batches[3])
{
    const ingot_tensor_info *input = ingot_network_input(network, 0);
    ingot_shape_range range = {input->shape, input->shape, input->shape};
    range.min.dims[0] = batches[0];
    range.opt.dims[0] = batches[1];
    range.max.dims[0] = batches[2];
    runner r = {.shape = range.opt};
    need(ingot_options_set_shape_range(options, input->name, &range, &error));
    need(ingot_engine_build(network, options, &r.engine, &error));
    need(ingot_options_share_device(options, r.engine, &error));
    need(ingot_context_create(r.engine, &r.context, &error));
    bind_memory(&r, batches[2]);
    return r;
}

static void close_runner(runner *r)
{
    ingot_context_free(r->context);
    ingot_device_free(r->engine, r->input);
    ingot_device_free(r->engine, r->output);
    ingot_engine_free(r->engine);
}

static double run_ms(const runner *r)
{
    double start = now_ms();
    need(ingot_context_run(r->context, &error));
    return now_ms() - start;
}

/* A GPU goes through more batches than it keeps recordings for, so each is new to it. */
static bool time_changes(runner *r, const int64_t batches[3])
{
    double set[ROUNDS], extra[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ms();
        set_batch(r, batches[0] + round % batches[2]);
        set[round] = now_ms() - start;
        double first = run_ms(r);
        run_ms(r);
        extra[round] = first - run_ms(r);
    }
    double total = median(set) + fmax(median(extra), 0);
    printf("change      %.3f ms to set, and the next run takes %+.3f ms\n", median(set),
           median(extra));
    return total < most_change_ms;
}

static double difference(const runner *a, const runner *b, size_t count)
{
    float *first = floats(count), *second = floats(count);
    need(ingot_device_read(a->engine, first, a->output, count * sizeof *first, &error));
    need(ingot_device_read(b->engine, second, b->output, count * sizeof *second, &error));
    double distance = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        distance += pow(first[i] - second[i], 2);
        norm += pow(second[i], 2);
    }
    free(first);
    free(second);
    return sqrt(distance / norm);
}

static bool compare_at(runner *ranged, runner *fixed, int64_t batch)
{
    size_t count = set_batch(ranged, batch);
    double times[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        need(ingot_context_time(ranged->context, RUNS_A_SAMPLE, &times[0][round], &error));
        need(ingot_context_time(fixed->context, RUNS_A_SAMPLE, &times[1][round], &error));
    }
    double ratio = median(times[0]) / median(times[1]), off = difference(ranged, fixed, count);
    printf("opt shape   %.4g ms, %.3f of the fixed engine's time; outputs differ by %.1e\n",
           median(times[0]), ratio, off);
    printf("weights     %zu bytes, and %zu in the fixed engine\n",
           ingot_engine_get_info(ranged->engine)->weight_bytes,
           ingot_engine_get_info(fixed->engine)->weight_bytes);
    if (!(off < most_difference)) exit(EXIT_FAILURE);
    return ratio < most_slowdown;
}

int main(int count, char **words)
{
    if (count != 3) {
        fprintf(stderr, "usage: bench_shapes MODEL cpu|cuda\n");
        return 2;
    }
    ingot_network *network;
    ingot_options *options;
    need(ingot_network_load(words[1], &network, &error));
    need(ingot_options_create(&options, &error));
    need(ingot_options_set_device(options, words[2], &error));
    need(ingot_options_set_precision(options, INGOT_PRECISION_FP16, &error));
    const int64_t *batches =
        strcmp(words[2], "cpu") == 0 ? (int64_t[]){1, 2, 4} : (int64_t[]){1, 8, 32};
    runner ranged = build(network, options, batches);
    runner fixed = build(network, options, (int64_t[]){batches[1], batches[1], batches[1]});
    run_ms(&ranged);
    bool met = time_changes(&ranged, batches);
    met &= compare_at(&ranged, &fixed, batches[1]);
    close_runner(&ranged);
    close_runner(&fixed);
    ingot_options_free(options);
    ingot_network_free(network);
    return met ? 0 : EXIT_MISSED;
}
