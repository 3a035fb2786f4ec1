/* The lines that scripts parse. Their labels are trtexec's, to the letter. */
#include "job.h"
#include "lists.h"
#include "log.h"

#include <math.h>
#include <stdlib.h>

enum { LATENCY = TRT_STAGES, MOST_TRACE_LINES = 10000 };

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double trt_median(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, ascending);
    return (numbers[count / 2] + numbers[(count - 1) / 2]) / 2;
}

static double figure_of(const trt_timing *timing, int what)
{
    return what == LATENCY ? trt_latency_ms(timing) : trt_stage_ms(timing, what);
}

static double total_of(const trt_timing *timings, size_t count, int what)
{
    double total = 0;
    for (size_t i = 0; i < count; i++) total += figure_of(&timings[i], what);
    return total;
}

/* Returns the median. */
static double print_statistics(const trt_job *job, const char *label, int what, double *numbers)
{
    const size_t count = job->timing_count;
    for (size_t i = 0; i < count; i++) numbers[i] = figure_of(&job->timings[i], what);
    double median = trt_median(numbers, count), percent;
    ingot_error line;
    cli_error_set(&line, "%s: min = %g ms, max = %g ms, mean = %g ms, median = %g ms", label,
                  numbers[0], numbers[count - 1],
                  total_of(job->timings, count, what) / (double)count, median);
    for (const char *at = job->settings->percentiles; trt_read_number(&at, &percent);
         at += *at == ',') {
        size_t excluded = (size_t)((1 - percent / 100) * (double)count);
        cli_error_append(&line, ", percentile(%g%%) = %g ms", percent,
                         numbers[excluded < count ? count - 1 - excluded : 0]);
    }
    trt_log(TRT_INFO, "%s", line.message);
    return median;
}

static void print_trace(const trt_job *job, double seconds)
{
    const size_t runs = (size_t)job->settings->averaged_runs;
    trt_log(TRT_INFO, "Warmup completed %zu queries over %g ms", job->warm_up_count,
            job->settings->warm_up_ms);
    trt_log(TRT_INFO, "Timing trace has %zu queries over %g s", job->timing_count, seconds);
    trt_log(TRT_INFO, "=== Trace details ===");
    trt_log(TRT_INFO, "Trace averages of %zu runs:", runs);
    for (size_t line = 0; line < job->timing_count / runs && line < MOST_TRACE_LINES; line++) {
        const trt_timing *first = job->timings + line * runs;
        trt_log(TRT_INFO,
                "Average on %zu runs - GPU latency: %g ms - Host latency: %g ms (enqueue %g ms)",
                runs, total_of(first, runs, TRT_COMPUTE) / (double)runs,
                total_of(first, runs, LATENCY) / (double)runs,
                total_of(first, runs, TRT_ENQUEUE) / (double)runs);
    }
}

static void warn(const trt_job *job, const double *medians, double mean)
{
    const double compute = medians[TRT_COMPUTE];
    double squares = 0;
    for (size_t i = 0; i < job->timing_count; i++)
        squares += pow(trt_stage_ms(&job->timings[i], TRT_COMPUTE) - mean, 2);
    double variation = 100 * sqrt(squares / (double)job->timing_count) / mean;
    if (ingot_engine_get_info(job->session.engine)->device_kind != INGOT_DEVICE_CUDA) return;
    if (medians[TRT_ENQUEUE] > 0.8 * compute)
        trt_log(TRT_WARNING, "* Throughput may be bound by Enqueue Time rather than GPU Compute.");
    if (medians[TRT_UPLOAD] >= compute || medians[TRT_DOWNLOAD] >= compute)
        trt_log(TRT_WARNING, "* Throughput may be bound by transfers rather than GPU Compute; "
                             "--noDataTransfers leaves them out.");
    if (variation > 2.5)
        trt_log(TRT_WARNING, "* GPU compute time is unstable, with coefficient of variance = %g%%.",
                variation);
}

ingot_status trt_print_summary(const trt_job *job, ingot_error *error)
{
    static const char *const labels[] = {"Enqueue Time", "H2D Latency", "GPU Compute Time",
                                         "D2H Latency"};
    const size_t count = job->timing_count;
    double *numbers = malloc(count * sizeof *numbers), first = INFINITY, last = 0,
           medians[TRT_STAGES];
    if (!numbers) return CLI_NO_MEMORY(error);
    for (const trt_timing *timing = job->timings; timing < job->timings + count; timing++) {
        first = fmin(first, timing->start[TRT_UPLOAD]);
        last = fmax(last, timing->end[TRT_DOWNLOAD]);
    }
    const double seconds = (last - first) / 1e3,
                 computing = total_of(job->timings, count, TRT_COMPUTE);
    print_trace(job, seconds);
    trt_log(TRT_INFO, "=== Performance summary ===");
    trt_log(TRT_INFO, "Throughput: %g qps", (double)count / seconds);
    print_statistics(job, "Latency", LATENCY, numbers);
    for (int stage = 0; stage < TRT_STAGES; stage++)
        medians[stage] = print_statistics(job, labels[stage], stage, numbers);
    trt_log(TRT_INFO, "Total Host Walltime: %g s", seconds);
    trt_log(TRT_INFO, "Total GPU Compute Time: %g s", computing / 1e3);
    warn(job, medians, computing / (double)count);
    free(numbers);
    return INGOT_OK;
}
