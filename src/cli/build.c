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

ingot_status cli_build(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    CLI_TRY(cli_check_engine_path(arguments->destination, arguments->model, error));
    /* Loading refuses build options that are not the engine's own, and here --shape is one. */
    if (ingot_is_engine_file(arguments->model) && !arguments->has_profiles)
        CLI_TRY(cli_arguments_pass_shapes(arguments, error));
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_session_build(session, error));
    cli_hold_interrupts();
    ingot_status status = ingot_engine_save(session->engine, arguments->destination, error);
    cli_release_interrupts();
    CLI_TRY(status);
    return report_engine(session, error);
}
