#include "commands.h"
#include "destination.h"
#include "inputs.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_VALUES_SHOWN = 16 };

typedef struct {
    double min, max, mean; /* of the finite values */
    size_t not_finite;
} summary;

static summary summarize(const cli_tensor *tensor)
{
    summary found = {.min = INFINITY, .max = -INFINITY};
    double sum = 0;
    for (size_t i = 0; i < tensor->count; i++) {
        double value = cli_tensor_value(tensor, i);
        if (!isfinite(value)) {
            found.not_finite++;
            continue;
        }
        if (value < found.min) found.min = value;
        if (value > found.max) found.max = value;
        sum += value;
    }
    found.mean = sum / (double)(tensor->count - found.not_finite);
    return found;
}

/* Integers are exact, even those that a double cannot hold. */
static cli_phrase element_phrase(const cli_tensor *tensor, size_t index, int digits)
{
    cli_phrase phrase;
    uint64_t bits = cli_tensor_bits(tensor, index);
    switch (cli_dtype_kind(tensor->dtype)) {
    case 'b': return bits ? (cli_phrase){"true"} : (cli_phrase){"false"};
    case 'i': snprintf(phrase.text, sizeof phrase.text, "%" PRId64, (int64_t)bits); break;
    case 'u': snprintf(phrase.text, sizeof phrase.text, "%" PRIu64, bits); break;
    default:
        snprintf(phrase.text, sizeof phrase.text, "%.*g", digits, cli_tensor_value(tensor, index));
    }
    return phrase;
}

static void print_output(size_t index, const cli_port *output)
{
    const cli_tensor *tensor = &output->tensor;
    printf("output_%zu  ", index);
    cli_print_tensor(&output->info);
    putchar(' ');
    if (tensor->count <= MOST_VALUES_SHOWN) {
        for (size_t i = 0; i < tensor->count; i++) printf(" %s", element_phrase(tensor, i, 6).text);
    } else {
        summary found = summarize(tensor);
        if (found.not_finite < tensor->count)
            printf(" min %g  max %g  mean %g", found.min, found.max, found.mean);
        if (found.not_finite) printf(" (%zu NaN or infinite)", found.not_finite);
    }
    putchar('\n');
}

static void add_output(cJSON *outputs, const cli_port *output)
{
    const cli_tensor *tensor = &output->tensor;
    summary found = summarize(tensor);
    cJSON *entry = cli_json_add_tensor(outputs, &output->info);
    cJSON_AddNumberToObject(entry, "min", found.min);
    cJSON_AddNumberToObject(entry, "max", found.max);
    cJSON_AddNumberToObject(entry, "mean", found.mean);
    cJSON_AddNumberToObject(entry, "not_finite", (double)found.not_finite);
    if (tensor->count > MOST_VALUES_SHOWN) return;
    cJSON *values = cJSON_AddArrayToObject(entry, "values");
    int digits = tensor->dtype == INGOT_FLOAT64 ? 17 : 9;
    for (size_t i = 0; i < tensor->count; i++)
        cli_json_add(values, NULL,
                     isfinite(cli_tensor_value(tensor, i))
                         ? cJSON_CreateRaw(element_phrase(tensor, i, digits).text)
                         : cJSON_CreateNull());
}

static ingot_status report_outputs(const cli_session *session, ingot_error *error)
{
    if (!session->arguments->json) {
        for (size_t i = 0; i < session->output_count; i++) print_output(i, &session->outputs[i]);
        return INGOT_OK;
    }
    cJSON *report = cli_session_report(session);
    cJSON *outputs = cJSON_AddArrayToObject(report, "outputs");
    for (size_t i = 0; i < session->output_count; i++) add_output(outputs, &session->outputs[i]);
    return cli_json_print(report, error);
}

ingot_status cli_save_outputs(cli_session *session, const char *folder, ingot_error *error)
{
    for (size_t i = 0; i < session->output_count; i++)
        if (session->outputs[i].tensor.dtype == INGOT_BFLOAT16)
            CLI_TRY(cli_tensor_widen_bfloat16(&session->outputs[i].tensor, error));
    return cli_write_outputs(folder, session->outputs, session->output_count, error);
}

ingot_status cli_run(cli_session *session, ingot_error *error)
{
    const char *folder = session->arguments->destination;
    if (folder) CLI_TRY(cli_check_output_folder(folder, error));
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_read_inputs(session, true, error));
    CLI_TRY(cli_session_build(session, error));
    CLI_TRY(cli_session_set_shapes(session, error));
    CLI_TRY(cli_session_bind(session, INGOT_MEMORY_HOST, error));
    CLI_TRY(cli_session_run(session, error));
    if (folder) CLI_TRY(cli_save_outputs(session, folder, error));
    return report_outputs(session, error);
}
