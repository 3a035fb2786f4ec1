#include "commands.h"
#include "inputs.h"
#include "profile/advice.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* Tried in turn for the dynamic dimensions other than the batch, until the model takes one. */
static const int64_t likely_sizes[] = {256, 224, 640, 1024, 3, 1};

static ingot_status try_size(cli_session *session, const ingot_shape *open_shapes, int64_t size,
                             ingot_error *error)
{
    for (size_t i = 0; i < session->input_count; i++)
        for (int axis = 0; axis < open_shapes[i].rank; axis++)
            if (open_shapes[i].dims[axis] == INGOT_DYNAMIC)
                session->inputs[i].info.shape.dims[axis] = size;
    return cli_session_set_shapes(session, error);
}

static ingot_status assume_shapes(cli_session *session, ingot_error *error)
{
    ingot_shape *open_shapes = calloc(session->input_count + 1, sizeof *open_shapes);
    if (!open_shapes) return CLI_NO_MEMORY(error);
    cli_assume_usual_shapes(session);
    bool guessing = false;
    for (size_t i = 0; i < session->input_count; i++) {
        open_shapes[i] = session->inputs[i].info.shape;
        session->inputs[i].assumed |= cli_is_dynamic(&open_shapes[i]);
        guessing |= session->inputs[i].assumed;
    }
    ingot_status status = try_size(session, open_shapes, likely_sizes[0], error);
    ingot_error later_error;
    for (size_t i = 1; guessing && status != INGOT_OK && i < CLI_COUNT(likely_sizes); i++)
        if (session->context)
            status = try_size(session, open_shapes, likely_sizes[i], &later_error);
    free(open_shapes);
    if (status != INGOT_OK && guessing)
        return CLI_FAIL(error, "the dynamic sizes cannot be guessed; give them with --shape (%s)",
                        error->message);
    return status;
}

static bool has_ranges(const ingot_engine *engine)
{
    bool found = ingot_engine_profile_count(engine) > 1;
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
        const ingot_shape_range *range = ingot_engine_profile(engine, 0, i);
        for (int axis = 0; axis < range->min.rank; axis++)
            found |= range->min.dims[axis] != range->max.dims[axis];
    }
    return found;
}

static void add_profiles(cJSON *profiles, const ingot_engine *engine)
{
    for (size_t p = 0; has_ranges(engine) && p < ingot_engine_profile_count(engine); p++) {
        cJSON *profile = cli_json_add(profiles, NULL, cJSON_CreateObject());
        for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
            const ingot_tensor_info *input = ingot_engine_input(engine, i);
            const ingot_shape_range *range = ingot_engine_profile(engine, p, i);
            cJSON *entry = cli_json_add(profile, input->name, cJSON_CreateObject());
            cli_json_add_shape(entry, "min", &range->min, input->dim_names);
            cli_json_add_shape(entry, "opt", &range->opt, input->dim_names);
            cli_json_add_shape(entry, "max", &range->max, input->dim_names);
        }
    }
}

static void print_profiles(const ingot_engine *engine)
{
    for (size_t p = 0; has_ranges(engine) && p < ingot_engine_profile_count(engine); p++)
        for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
            const ingot_shape_range *range = ingot_engine_profile(engine, p, i);
            printf("profile %-4zu", p);
            cli_print_name(ingot_engine_input(engine, i)->name);
            printf("  min %s, opt %s, max %s\n", cli_shape_argument(&range->min).text,
                   cli_shape_argument(&range->opt).text, cli_shape_argument(&range->max).text);
        }
}

static cJSON *make_report(const cli_session *session, const cli_layers *layers)
{
    const ingot_engine *engine = session->engine;
    cJSON *report = cli_session_report(session);
    cJSON *inputs = cJSON_AddArrayToObject(report, "inputs");
    cJSON *outputs = cJSON_AddArrayToObject(report, "outputs");
    cJSON *assumed = cJSON_AddObjectToObject(report, "assumed_shapes");
    cJSON *metadata = cJSON_AddObjectToObject(report, "metadata");
    for (size_t i = 0; i < session->input_count; i++) {
        const cli_port *input = &session->inputs[i];
        cJSON *entry = cli_json_add_tensor(inputs, ingot_engine_input(engine, i));
        if (input->is_scaled)
            cJSON_AddNumberToObject(entry, "scale", ingot_engine_input_scale(engine, i));
        if (input->assumed) cli_json_add_shape(assumed, input->info.name, &input->info.shape, NULL);
    }
    for (size_t i = 0; i < session->output_count; i++)
        cli_json_add_tensor(outputs, ingot_engine_output(engine, i));
    const char *key, *value;
    for (size_t i = 0; ingot_engine_metadata(engine, i, &key, &value); i++)
        cli_json_add_text(metadata, key, value);
    add_profiles(cJSON_AddArrayToObject(report, "profiles"), engine);
    cli_json_add_totals(report, layers);
    cli_json_add_layers(report, layers);
    cli_json_add_advice(report, session, layers, (cli_run_times){0});
    return report;
}

static void print_port(const char *label, const ingot_tensor_info *declared, const cli_port *port,
                       float scale)
{
    printf("%-12s", label);
    cli_print_tensor(declared);
    if (scale > 0) printf(", in steps of %.9g", scale);
    if (cli_is_dynamic(&declared->shape))
        printf(", here %s%s", port->assumed ? "assumed to be " : "",
               cli_shape_phrase(&port->info.shape, NULL).text);
    putchar('\n');
}

static void print_totals(const cli_session *session, const cli_layers *layers)
{
    printf("\ntotal       %zu layers, %s", layers->count,
           cli_amount_phrase(layers->flops, "FLOP").text);
    for (size_t i = 0; i < layers->precision_count; i++) {
        printf(", %.3g%% in ", 100 * layers->precisions[i].flops / layers->flops);
        cli_print_name(layers->precisions[i].name);
    }
    printf(
        "\nmemory      weights %s, activations %s\n",
        cli_amount_phrase((double)ingot_engine_get_info(session->engine)->weight_bytes, "B").text,
        cli_amount_phrase((double)layers->activation_bytes, "B").text);
}

static void print_text(const cli_session *session, const cli_layers *layers)
{
    const ingot_engine *engine = session->engine;
    printf("device      ");
    cli_session_print_device(session);
    printf("\nprecision   %s\n", cli_precision_name(ingot_engine_get_info(engine)->precision));
    for (size_t i = 0; i < session->input_count; i++)
        print_port("input", ingot_engine_input(engine, i), &session->inputs[i],
                   ingot_engine_input_scale(engine, i));
    for (size_t i = 0; i < session->output_count; i++)
        print_port("output", ingot_engine_output(engine, i), &session->outputs[i], 0);
    print_profiles(engine);
    const char *key, *value;
    for (size_t i = 0; ingot_engine_metadata(engine, i, &key, &value); i++) {
        if (strcmp(key, INGOT_CAUTION_KEY) == 0) continue; /* the advice has it */
        printf("metadata    ");
        cli_print_name(key);
        printf(" = ");
        cli_print_name(value);
        putchar('\n');
    }
    cli_print_layers(layers);
    print_totals(session, layers);
}

static ingot_status print(const cli_session *session, const cli_layers *layers, ingot_error *error)
{
    cJSON *report = make_report(session, layers);
    if (session->arguments->json) return cli_json_print(report, error);
    print_text(session, layers);
    cli_print_advice(report);
    cJSON_Delete(report);
    return INGOT_OK;
}

ingot_status cli_inspect(cli_session *session, ingot_error *error)
{
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_session_build(session, error));
    CLI_TRY(assume_shapes(session, error));
    cli_note_assumed_shapes(session);
    cli_layers layers = {0};
    ingot_status status = cli_list_layers(session, &layers, error);
    if (status == INGOT_OK) status = print(session, &layers, error);
    cli_free_layers(&layers);
    return status;
}
