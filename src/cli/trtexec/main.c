/* `ingot-trtexec`: trtexec's flags, log and files, over Ingot's public API. */
#include "job.h"
#include "log.h"

#include "cli/destination.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void print_banner(const char *state, int argc, char **argv)
{
    printf("&&&& %s Ingot.trtexec [Ingot v%s] #", state, ingot_version());
    for (int i = 0; i < argc; i++) {
        putchar(' ');
        cli_print_name(argv[i]);
    }
    putchar('\n');
    fflush(stdout);
}

static void print_help(void)
{
    printf("Usage: %s OPTION...\n\n%s\n", trt_program.name, trt_program.description);
    for (size_t i = 0; i < trt_program.topic_count; i++) {
        printf("\n%s:\n", trt_program.topics[i].summary);
        cli_print_options(&trt_program, &trt_program.topics[i]);
    }
}

/* Before the build, which can take minutes. */
static ingot_status check_destinations(const trt_settings *s, ingot_error *error)
{
    const char *const files[][2] = {{"--saveEngine", s->saved_engine},
                                    {"--exportOutput", s->output_file},
                                    {"--exportTimes", s->times_file},
                                    {"--exportProfile", s->profile_file},
                                    {"--exportLayerInfo", s->layers_file}};
    for (size_t i = 0; i < CLI_COUNT(files); i++)
        if (files[i][1])
            CLI_TRY(cli_check_file_path(files[i][0], files[i][1],
                                        s->loaded_engine ? s->loaded_engine : s->model, error));
    return INGOT_OK;
}

static ingot_status execute(trt_job *job, ingot_error *error)
{
    const trt_settings *s = job->settings;
    CLI_TRY(check_destinations(s, error));
    CLI_TRY(trt_make_engine(job, error));
    if (s->skips_inference && !s->dumps_layers && !s->layers_file) return INGOT_OK;
    CLI_TRY(trt_choose_shapes(job, error));
    CLI_TRY(trt_report_layers(job, error));
    if (s->skips_inference) return INGOT_OK;
    for (int pair = 0; pair < s->pair_count; pair++) CLI_TRY(trt_run_pair(job, pair, error));
    trt_log(TRT_INFO, "Starting inference");
    CLI_TRY(trt_time_runs(job, error));
    CLI_TRY(trt_print_summary(job, error));
    CLI_TRY(trt_report_times(job, error));
    CLI_TRY(trt_report_tensors(job, error));
    return trt_report_profile(job, error);
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* a file over the size limit is an error like a full disk */
    if (argc == 2 && cli_print_generated(&trt_program, argv[1])) return EXIT_SUCCESS;
    print_banner("RUNNING", argc, argv);
    trt_settings settings;
    trt_job job = {.settings = &settings};
    ingot_error error = {0};
    ingot_status status = trt_parse(argc - 1, argv + 1, &settings, &error);
    if (status == INGOT_OK && settings.help) print_help();
    if (status == INGOT_OK && !settings.help) status = execute(&job, &error);
    if (status != INGOT_OK) trt_log(TRT_ERROR, "%s", error.message);
    cli_free_layers(&job.layers);
    free(job.layer_ms);
    free(job.timings);
    cli_session_close(&job.session);
    ingot_options_free(settings.options);
    print_banner(status == INGOT_OK ? "PASSED" : "FAILED", argc, argv);
    return status == INGOT_OK && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
