/* The `ingot` command. It uses the public API alone. */
#include "commands.h"
#include "manual.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

#define SOURCE_HELP                                                                                \
    "A SOURCE is a picture, a video, a folder, or a text file that lists them. What is assumed\n"  \
    "about the model is said, and options override it."

static const cli_topic commands[] = {
    {"build", CLI_BUILD, cli_build, "MODEL -o ENGINE", "Compile a model to an engine file",
     "Dynamic dimensions stay dynamic unless --shape limits them. Fixed shapes run faster, since\n"
     "their kernels are chosen by timing."},
    {"refit", CLI_REFIT, cli_refit, "ENGINE WEIGHTS -o ENGINE",
     "Give an engine new weights, with no tuning",
     "WEIGHTS is a model with the same layers, or a .wts or safetensors file that has some or all\n"
     "of the weights under their names in the model."},
    {"run", CLI_RUN, cli_run, "MODEL [INPUT...] [-o DIR]", "Run once, and sum up the outputs",
     "Inputs come in the model's order, or by --input. Each is a .npy file, an ONNX .pb tensor\n"
     "or raw bytes. A model is built on the fly, for the shapes of these inputs."},
    {"bench", CLI_BENCH, cli_bench, "MODEL [INPUT...]", "Measure latency, throughput and memory",
     "Inputs are on the device before the clock starts. Those not given are seeded random\n"
     "numbers. A dynamic first dimension is taken as 1; others need --shape."},
    {"inspect", CLI_INSPECT, cli_inspect, "MODEL", "List inputs, outputs, layers and tactics",
     "A layer is one kernel, and may cover many nodes of the model. Sizes are assumed for the\n"
     "dynamic dimensions that --shape leaves open."},
    {"verify", CLI_VERIFY, cli_verify, "MODEL SAMPLE...",
     "Find the first layer that drifts from FP32",
     "A SAMPLE is a picture, a .npy file, or a folder of either. The exit status is 1 if a tensor\n"
     "drifts or overflows."},
    {"detect", CLI_DETECT, cli_see, "MODEL SOURCE... [-o DIR]", "Find objects, with a YOLO model",
     SOURCE_HELP},
    {"segment", CLI_SEGMENT, cli_see, "MODEL SOURCE... [-o DIR]",
     "Give each pixel or voxel a class", SOURCE_HELP " A 3-D model takes NIfTI volumes."},
    {"classify", CLI_CLASSIFY, cli_see, "MODEL SOURCE... [-o DIR]", "Name what each picture shows",
     SOURCE_HELP},
    {"doctor", CLI_DOCTOR, cli_doctor, "", "Say what this machine has, and how to get the rest",
     "It lists the CPU, the driver, the cards, NVRTC and the caches, and tries each device on a\n"
     "tiny network. The exit status is 1 only if that fails on a device that seemed ready."},
};

static const cli_program program = {
    .name = "ingot",
    .summary = "compile trained networks, and run them on an NVIDIA GPU or a CPU",
    .description = "MODEL is a model file or an engine. `ingot COMMAND --help` lists the options.\n"
                   "Exit status: 0 done, 1 failed or bad input, 2 wrong usage.",
    .has_commands = true,
    .topics = commands,
    .topic_count = CLI_COUNT(commands),
    .tables = cli_option_tables};

static void print_overview(FILE *file)
{
    fputs("Ingot compiles trained networks, and runs them on an NVIDIA GPU or a CPU.\n\nUsage:\n",
          file);
    for (size_t i = 0; i < CLI_COUNT(commands); i++)
        fprintf(file, "  ingot %-9s%-27s%s\n", commands[i].name, commands[i].operands,
                commands[i].summary);
    fprintf(file, "  ingot --version | --manual | --completion\n\n%s\n", program.description);
}

static void print_help(const cli_topic *chosen)
{
    printf("Usage: ingot %s %s%s[OPTION...]\n\n%s.%s\n%s\n\nOptions:\n", chosen->name,
           chosen->operands, *chosen->operands ? " " : "", chosen->summary,
           strstr(chosen->operands, "MODEL") ? " MODEL is a model file or an engine." : "",
           chosen->details);
    cli_print_options(&program, chosen);
}

static int execute(const cli_topic *chosen, int count, char **words, ingot_error *error)
{
    cli_arguments arguments;
    int exit_status = EXIT_DONE;
    if (cli_arguments_parse(chosen->id, count, words, &arguments, error) != INGOT_OK) {
        cli_error_append(error, " (see `ingot %s --help`)", chosen->name);
        exit_status = EXIT_USAGE;
    } else if (arguments.help) {
        print_help(chosen);
    } else {
        cli_console_attach(arguments.options, arguments.verbosity);
        cli_session session = {.arguments = &arguments, .timeout = arguments.timeout};
        if (chosen->execute(&session, error) != INGOT_OK) exit_status = EXIT_FAILED;
        cli_session_close(&session);
    }
    cli_arguments_free(&arguments);
    return exit_status;
}

static int dispatch(const char *word, int count, char **words, ingot_error *error)
{
    for (size_t i = 0; i < CLI_COUNT(commands); i++)
        if (strcmp(word, commands[i].name) == 0) return execute(&commands[i], count, words, error);
    if (strcmp(word, "--version") == 0) {
        printf("ingot %s\n", ingot_version());
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_overview(stdout);
    } else if (!cli_print_generated(&program, word)) {
        cli_error_set(error, "unknown command '%s'; the commands are", word);
        for (size_t i = 0; i < CLI_COUNT(commands); i++)
            cli_error_append(error, "%s %s", i ? "," : "", commands[i].name);
        return EXIT_USAGE;
    }
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    signal(SIGXFSZ, SIG_IGN); /* a file over the size limit is an error like a full disk */
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    ingot_error error = {0};
    int exit_status = dispatch(argv[1], argc - 2, argv + 2, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_DONE) {
        cli_error_set(&error, "cannot write to standard output: %s", strerror(errno));
        exit_status = EXIT_FAILED;
    }
    if (exit_status != EXIT_DONE) cli_report_error(&error);
    return exit_status;
}
