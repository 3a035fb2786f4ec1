#include "cli/commands.h"
#include "samples.h"

static const char *const verdicts[] = {"agrees", "drifts", "overflows"};

static void print_table(const ingot_verification *verification)
{
    const ingot_verification_info *info = ingot_verification_get_info(verification);
    printf("%9s  %10s  %10s  %-9s  tensor\n", "error", "least", "most", "verdict");
    for (size_t i = 0; i < info->tensor_count; i++) {
        const ingot_checked_tensor *tensor = ingot_verification_tensor(verification, i);
        printf("%9.2e  %10.4g  %10.4g  %-9s  ", tensor->error, tensor->least, tensor->most,
               verdicts[tensor->verdict]);
        cli_print_name(tensor->name);
        puts(*tensor->read_by ? "" : " (output)");
    }
    if (info->first_fault == info->tensor_count)
        printf("All agree with FP32, to a relative error of %g.\n", info->tolerance);
}

static ingot_status print_json(const cli_session *session, const ingot_verification *verification,
                               ingot_error *error)
{
    const ingot_verification_info *info = ingot_verification_get_info(verification);
    cJSON *report = cli_session_report(session);
    cJSON_AddNumberToObject(report, "tolerance", info->tolerance);
    cli_json_add(report, "first_fault",
                 info->first_fault < info->tensor_count
                     ? cJSON_CreateNumber((double)info->first_fault)
                     : cJSON_CreateNull());
    cli_json_add_text(report, "advice", info->advice);
    cJSON *tensors = cJSON_AddArrayToObject(report, "tensors");
    for (size_t i = 0; i < info->tensor_count; i++) {
        const ingot_checked_tensor *tensor = ingot_verification_tensor(verification, i);
        cJSON *entry = cli_json_add(tensors, NULL, cJSON_CreateObject());
        cli_json_add_text(entry, "name", tensor->name);
        cli_json_add_text(entry, "made_by", tensor->made_by);
        cli_json_add_text(entry, "read_by", tensor->read_by);
        cli_json_add_text(entry, "verdict", verdicts[tensor->verdict]);
        cJSON_AddNumberToObject(entry, "error", tensor->error);
        cJSON_AddNumberToObject(entry, "least", tensor->least);
        cJSON_AddNumberToObject(entry, "most", tensor->most);
    }
    return cli_json_print(report, error);
}

static ingot_status report(const cli_session *session, const ingot_verification *verification,
                           ingot_error *error)
{
    const ingot_verification_info *info = ingot_verification_get_info(verification);
    if (session->arguments->json)
        CLI_TRY(print_json(session, verification, error));
    else
        print_table(verification);
    return info->first_fault == info->tensor_count ? INGOT_OK : CLI_FAIL(error, "%s", info->advice);
}

ingot_status cli_verify(cli_session *session, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    CLI_TRY(cli_session_open(session, error));
    CLI_TRY(cli_session_build(session, error));
    cli_samples samples = {0};
    ingot_verification *verification = NULL;
    ingot_status status = cli_samples_open(
        &samples, session, (cli_paths){arguments->files, arguments->file_count}, error);
    if (status == INGOT_OK)
        status = ingot_engine_verify(session->engine, &samples.samples, arguments->tolerance,
                                     arguments->options, &verification, error);
    cli_samples_close(&samples);
    cli_clear_progress();
    if (status == INGOT_OK) status = report(session, verification, error);
    ingot_verification_free(verification);
    return status;
}
