#include "commands.h"
#include "destination.h"
#include "text.h"

#include <sys/stat.h>

static ingot_status report_engine(const cli_session *session, ingot_error *error)
{
    const char *path = session->arguments->destination;
    struct stat info;
    double bytes = stat(path, &info) == 0 ? (double)info.st_size : 0;
    if (session->arguments->json) {
        cJSON *report = cli_session_report(session);
        cli_json_add_text(report, "engine", path);
        cJSON_AddNumberToObject(report, "engine_bytes", bytes);
        return cli_json_print(report, error);
    }
    cli_note("wrote '%s' (%s) after %.1f s", path, cli_amount_phrase(bytes, "B").text,
             session->prepare_seconds);
    return INGOT_OK;
}

static ingot_status save_engine(const cli_session *session, ingot_error *error)
{
    cli_hold_interrupts();
    ingot_status status =
        ingot_engine_save(session->engine, session->arguments->destination, error);
    cli_release_interrupts();
    CLI_TRY(status);
    return report_engine(session, error);
}

ingot_status cli_build(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    CLI_TRY(cli_check_file_path("-o", arguments->destination, arguments->model, error));
    /* Loading refuses build options that are not the engine's own, and here --shape is one. */
    if (ingot_is_engine_file(arguments->model) && !arguments->has_profiles)
        CLI_TRY(cli_arguments_pass_shapes(arguments, error));
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_session_build(session, error));
    return save_engine(session, error);
}

/* By name where the file has names, since then it may hold only some, or those of any network. */
static ingot_status refit(cli_session *session, const char *path, ingot_engine **out,
                          ingot_error *error)
{
    const ingot_options *options = session->arguments->options;
    if (ingot_is_weights_file(path)) {
        ingot_weights *weights;
        CLI_TRY(ingot_weights_load(path, &weights, error));
        ingot_status status = ingot_engine_refit(session->engine, weights, options, out, error);
        ingot_weights_free(weights);
        if (status != INGOT_INVALID_ARGUMENT) return status;
        /* A stripped engine has no names, but the file may be a whole model too. */
        if (ingot_network_load(path, &session->network, NULL) != INGOT_OK) return status;
    } else {
        CLI_TRY(ingot_network_load(path, &session->network, error));
    }
    return ingot_engine_refit_to_network(session->engine, session->network, options, out, error);
}

ingot_status cli_refit(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    CLI_TRY(cli_check_file_path("-o", arguments->destination, arguments->files[0], error));
    double started = cli_seconds();
    ingot_engine *refitted = NULL;
    cli_hold_interrupts_briefly();
    ingot_status status =
        ingot_engine_load(arguments->model, arguments->options, &session->engine, error);
    if (status == INGOT_OK) status = refit(session, arguments->files[0], &refitted, error);
    cli_release_interrupts();
    cli_clear_progress();
    ingot_engine_free(session->engine);
    session->engine = refitted;
    session->prepare_seconds = cli_seconds() - started;
    CLI_TRY(cli_check_interrupt(error));
    CLI_TRY(status);
    return save_engine(session, error);
}
