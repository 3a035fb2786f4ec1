#include "commands.h"
#include "destination.h"
#include "inputs.h"
#include "profile/advice.h"
#include "profile/exports.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    GPU_RUNS_A_SAMPLE = 5, /* back to back, so that the clock's own cost drops out */
    FEWEST_SAMPLES = 3,
    MOST_SAMPLES = 1 << 20
};
static const double warm_up_share = 0.1;

typedef struct {
    double *samples; /* milliseconds a run, sorted */
    size_t count;
    int runs_a_sample;
    double peak_resident_bytes, copy_ms;
    cli_layers layers;
} measurement;

static const struct {
    const char *name, *key;
    double share;
} percentiles[] = {{"median", "median_ms", 0.5},
                   {"min", "min_ms", 0},
                   {"p90", "p90_ms", 0.9},
                   {"p99", "p99_ms", 0.99},
                   {"max", "max_ms", 1}};

static ingot_status make_up_inputs(cli_session *session, ingot_error *error)
{
    cli_assume_usual_shapes(session);
    for (size_t i = 0; i < session->input_count; i++) {
        cli_port *input = &session->inputs[i];
        const ingot_tensor_info *info = &input->info;
        if (input->path) continue;
        if (cli_is_dynamic(&info->shape))
            return CLI_FAIL(error,
                            "input '%s' has the dynamic shape %s; give --shape %s=%s with a "
                            "size for each ?",
                            info->name, cli_shape_phrase(&info->shape, info->dim_names).text,
                            info->name, cli_shape_argument(&info->shape).text);
        input->tensor = (cli_tensor){.dtype = info->dtype, .shape = info->shape};
        CLI_TRY(cli_tensor_allocate(&input->tensor, error));
        cli_tensor_randomize(&input->tensor, i + 1);
    }
    cli_note_assumed_shapes(session);
    return INGOT_OK;
}

/* Not getrusage, whose figure starts from that of the process that started this one. */
static double peak_resident_bytes(void)
{
    static const char label[] = "VmHWM:";
    double kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, label, strlen(label)) == 0)
            kilobytes = strtod(line + strlen(label), NULL);
    fclose(status);
    return kilobytes * 1024;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Replaces the samples with at least `fewest` new ones. */
static ingot_status take_samples(ingot_context *context, double seconds, size_t fewest,
                                 measurement *taken, ingot_error *error)
{
    double end = cli_seconds() + seconds;
    for (taken->count = 0;
         taken->count < fewest || (cli_seconds() < end && taken->count < MOST_SAMPLES);)
        CLI_TRY(ingot_context_time(context, taken->runs_a_sample, &taken->samples[taken->count++],
                                   error));
    return INGOT_OK;
}

/* As a run that is bound to pageable host memory makes them. */
static ingot_status copy_once(const cli_session *session, ingot_error *error)
{
    for (const cli_port *port = session->inputs; port < session->inputs + session->input_count;
         port++)
        CLI_TRY(ingot_device_write(session->engine, port->device_data, port->tensor.data,
                                   port->tensor.bytes, error));
    for (cli_port *port = session->outputs; port < session->outputs + session->output_count; port++)
        if (port->is_kept) CLI_TRY(cli_session_fetch(session, port, error));
    return INGOT_OK;
}

static ingot_status time_copies(const cli_session *session, double *best_ms, ingot_error *error)
{
    *best_ms = INFINITY;
    for (int i = 0; i < FEWEST_SAMPLES; i++) {
        double start = cli_seconds();
        CLI_TRY(copy_once(session, error));
        *best_ms = fmin(*best_ms, 1e3 * (cli_seconds() - start));
    }
    return INGOT_OK;
}

static bool is_on_gpu(const cli_session *session)
{
    return ingot_engine_get_info(session->engine)->device_kind == INGOT_DEVICE_CUDA;
}

static ingot_status measure(const cli_session *session, measurement *taken, ingot_error *error)
{
    ingot_context *context = session->context;
    double seconds = session->arguments->duration;
    taken->samples = malloc(MOST_SAMPLES * sizeof *taken->samples);
    if (!taken->samples) return CLI_NO_MEMORY(error);
    CLI_TRY(take_samples(context, seconds * warm_up_share, 1, taken, error));
    CLI_TRY(take_samples(context, seconds, FEWEST_SAMPLES, taken, error));
    taken->peak_resident_bytes = peak_resident_bytes();
    qsort(taken->samples, taken->count, sizeof *taken->samples, compare_times);
    CLI_TRY(cli_list_layers(session, &taken->layers, error));
    const cli_arguments *arguments = session->arguments;
    if (!arguments->profile && !arguments->trace && !arguments->page) return INGOT_OK;
    CLI_TRY(cli_time_layers(session, &taken->layers, error));
    return is_on_gpu(session) ? time_copies(session, &taken->copy_ms, error) : INGOT_OK;
}

static double percentile(const measurement *taken, double share)
{
    double position = share * (double)(taken->count - 1);
    size_t below = (size_t)position, above = below + 1 < taken->count ? below + 1 : below;
    return taken->samples[below] +
           (position - (double)below) * (taken->samples[above] - taken->samples[below]);
}

static double runs_per_second(const measurement *taken)
{
    double all_ms = 0;
    for (size_t i = 0; i < taken->count; i++) all_ms += taken->samples[i];
    return 1e3 * (double)taken->count / all_ms;
}

static double batch_size(const cli_session *session)
{
    const ingot_shape *first = &session->inputs[0].info.shape;
    return session->input_count && first->rank ? (double)first->dims[0] : 1;
}

static cJSON *make_report(const cli_session *session, const measurement *taken)
{
    cJSON *report = cli_session_report(session);
    cJSON *inputs = cJSON_AddArrayToObject(report, "inputs");
    for (size_t i = 0; i < session->input_count; i++)
        cli_json_add_tensor(inputs, &session->inputs[i].info);
    for (size_t i = 0; i < CLI_COUNT(percentiles); i++)
        cJSON_AddNumberToObject(report, percentiles[i].key,
                                percentile(taken, percentiles[i].share));
    cJSON_AddNumberToObject(report, "samples", (double)taken->count);
    cJSON_AddNumberToObject(report, "runs_per_sample", taken->runs_a_sample);
    cJSON_AddNumberToObject(report, "runs_per_second", runs_per_second(taken));
    cJSON_AddNumberToObject(report, "items_per_second",
                            runs_per_second(taken) * batch_size(session));
    cJSON_AddNumberToObject(report, "peak_rss_bytes", taken->peak_resident_bytes);
    cli_json_add_totals(report, &taken->layers);
    if (!taken->layers.timed) return report;
    if (is_on_gpu(session)) cJSON_AddNumberToObject(report, "copy_ms", taken->copy_ms);
    cli_json_add_layers(report, &taken->layers);
    cli_json_add_advice(report, session, &taken->layers,
                        (cli_run_times){percentile(taken, 0.5), taken->copy_ms});
    return report;
}

static void print_text(const cli_session *session, const measurement *taken)
{
    printf("device      ");
    cli_session_print_device(session);
    for (size_t i = 0; i < session->input_count; i++) {
        printf("\ninput       ");
        cli_print_tensor(&session->inputs[i].info);
    }
    printf("\nlatency   ");
    for (size_t i = 0; i < CLI_COUNT(percentiles); i++)
        printf("  %s %.4g ms", percentiles[i].name, percentile(taken, percentiles[i].share));
    printf("\nsamples     %zu, of %d run%s each\n", taken->count, taken->runs_a_sample,
           taken->runs_a_sample == 1 ? "" : "s");
    double rate = runs_per_second(taken);
    printf("throughput  %.1f runs/s, %.1f items/s, %s\n", rate, rate * batch_size(session),
           cli_amount_phrase(rate * taken->layers.flops, "FLOP/s").text);
    double weight_bytes = (double)ingot_engine_get_info(session->engine)->weight_bytes;
    printf("memory      weights %s, activations %s, peak RSS %s%s\n",
           cli_amount_phrase(weight_bytes, "B").text,
           cli_amount_phrase((double)taken->layers.activation_bytes, "B").text,
           cli_amount_phrase(taken->peak_resident_bytes, "B").text,
           session->network ? " (with the build)" : "");
    if (!taken->layers.timed) return;
    if (is_on_gpu(session))
        printf("copies      %.4g ms more, if the inputs and outputs are in host memory\n",
               taken->copy_ms);
    cli_print_layers(&taken->layers);
}

static ingot_status deliver(const cli_session *session, const measurement *taken,
                            const cJSON *report, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    if (arguments->trace) CLI_TRY(cli_write_trace(arguments->trace, report, error));
    if (arguments->page) CLI_TRY(cli_write_page(arguments->page, report, error));
    if (arguments->json) return cli_json_write(stdout, report, error);
    print_text(session, taken);
    cli_print_advice(report);
    return INGOT_OK;
}

static ingot_status check_paths(const cli_arguments *arguments, ingot_error *error)
{
    const char *trace = arguments->trace, *page = arguments->page;
    if (arguments->destination) CLI_TRY(cli_check_output_folder(arguments->destination, error));
    if (trace && page && strcmp(trace, page) == 0)
        return CLI_FAIL(error, "--trace and --html both name '%s'", page);
    if (trace) CLI_TRY(cli_check_file_path("--trace", trace, arguments->model, error));
    return page ? cli_check_file_path("--html", page, arguments->model, error) : INGOT_OK;
}

static ingot_status save_one_more_run(cli_session *session, ingot_error *error)
{
    const char *folder = session->arguments->destination;
    if (!folder) return INGOT_OK;
    CLI_TRY(cli_session_run(session, error));
    return cli_save_outputs(session, folder, error);
}

ingot_status cli_bench(cli_session *session, ingot_error *error)
{
    CLI_TRY(check_paths(session->arguments, error));
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_read_inputs(session, false, error));
    CLI_TRY(make_up_inputs(session, error));
    CLI_TRY(cli_session_build(session, error));
    CLI_TRY(cli_session_set_shapes(session, error));
    bool gpu = is_on_gpu(session);
    CLI_TRY(cli_session_bind(session, gpu ? INGOT_MEMORY_DEVICE : INGOT_MEMORY_HOST, error));
    measurement taken = {.runs_a_sample = gpu ? GPU_RUNS_A_SAMPLE : 1};
    ingot_status status = measure(session, &taken, error);
    cJSON *report = status == INGOT_OK ? make_report(session, &taken) : NULL;
    if (status == INGOT_OK) status = save_one_more_run(session, error);
    if (status == INGOT_OK) status = deliver(session, &taken, report, error);
    cJSON_Delete(report);
    free(taken.samples);
    cli_free_layers(&taken.layers);
    return status;
}
