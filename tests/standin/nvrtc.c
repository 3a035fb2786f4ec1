/* A stand-in for NVRTC. It compiles a source as host C++, and its "cubin" is the shared object.
 * If $INGOT_STANDIN_LOG names a file, each compilation adds a line to it. */
#include "backend/cuda/runtime/abi_types.h"
#include "standin/export.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

IG_NVRTC_CALLS(STANDIN_EXPORT)
IG_OPTIONAL_NVRTC_CALLS(STANDIN_EXPORT)

enum { NVRTC_ERROR_INVALID_OPTION = 5, NVRTC_ERROR_COMPILATION = 6 };

extern const char standin_kernel_abi[], standin_prelude[], standin_hopper[];

typedef struct {
    char *data; /* terminated */
    size_t size;
} contents;

struct nvrtc_program {
    char *source;
    contents log, code;
};

/* The commands run in a folder of their own. Preprocessing comes first, so that only the kernels
 * that are really there get an entry. */
#define CXX "c++ -x c++ -std=c++14 -w -pipe "
static const char preprocess_command[] = CXX "-E source -o expanded";
static const char compile_command[] =
    CXX "-O1 -shared -fPIC -fvisibility=hidden -fno-gnu-unique -fno-exceptions -fno-rtti "
        "-fno-stack-protector -fno-strict-aliasing -fwrapv -fno-math-errno -ffp-contract=off "
        "-fsanitize=alignment -fsanitize-undefined-trap-on-error -nostdlib whole -o code -lm -lgcc";

static const char *machine_flags(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("fma")) return "-mfma";
#endif
    return "";
}

static FILE *open_in(const char *folder, const char *name, const char *mode)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, mode) : NULL;
}

static contents read_in(const char *folder, const char *name)
{
    contents read = {0};
    FILE *file = open_in(folder, name, "re");
    if (!file) return read;
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size >= 0 && fseek(file, 0, SEEK_SET) == 0) read.data = calloc(1, size + 1);
    if (read.data) read.size = fread(read.data, 1, size, file);
    fclose(file);
    return read;
}

static bool run_in(const char *folder, const char *command, const char *flags)
{
    char script[1024];
    snprintf(script, sizeof script, "cd \"$0\" && exec %s %s >log 2>&1", command, flags);
    char *arguments[] = {"sh", "-c", script, (char *)folder, NULL};
    pid_t child;
    int status;
    return posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

static void remove_folder(const char *folder)
{
    static const char *const names[] = {"source", "expanded", "whole", "code", "log"};
    int handle = open(folder, O_RDONLY | O_CLOEXEC);
    if (handle < 0) return;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) unlinkat(handle, names[i], 0);
    close(handle);
    rmdir(folder);
}

typedef struct {
    const char *begin, *end;
} span;

static span word_before(const char *end)
{
    while (isspace((unsigned char)end[-1])) end--;
    const char *begin = end;
    while (isalnum((unsigned char)begin[-1]) || begin[-1] == '_') begin--;
    return (span){begin, end};
}

static const char *after_parentheses(const char *open)
{
    int depth = 0;
    do depth += (*open == '(') - (*open == ')');
    while (*open && (open++, depth));
    return open;
}

/* `at` is the kernel's __global__. */
static void write_entry(FILE *out, const char *at, bool cooperates, int neighbours)
{
    const char *none = "()", *open = strchr(at, '(');
    span bounds = {none, none + 2};
    if (open && strncmp(word_before(open).begin, "__launch_bounds__", 17) == 0) {
        bounds = (span){open, after_parentheses(open)};
        open = strchr(bounds.end, '(');
    }
    if (!open) return;
    span name = word_before(open);
    int length = (int)(name.end - name.begin);
    fprintf(out, "#define KERNEL %.*s\n", length, name.begin);
    fprintf(out,
            "#define ARGUMENT decltype(standin_argument_of(KERNEL))\n"
            "extern \"C\" __attribute__((visibility(\"default\"))) const standin_kernel "
            "standin_kernel_%.*s = {standin_run_thread<ARGUMENT, KERNEL>, sizeof(ARGUMENT), "
            "standin_max_threads%.*s, %d, %d};\n#undef KERNEL\n",
            length, name.begin, (int)(bounds.end - bounds.begin), bounds.begin, cooperates,
            neighbours);
}

static int count_of(const char *text, const char *word)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, word)); at++) count++;
    return count;
}

static bool write_source(const char *folder, const char *source)
{
    FILE *out = open_in(folder, "source", "we");
    if (!out) return false;
    fprintf(out, "%s%s%s\n#line 1 \"kernel.cu\"\n%s\n", standin_kernel_abi, standin_prelude,
            standin_architecture() == 90 ? standin_hopper : "", source);
    return fclose(out) == 0;
}

static bool write_whole(const char *folder)
{
    contents expanded = read_in(folder, "expanded");
    FILE *out = expanded.data ? open_in(folder, "whole", "we") : NULL;
    if (out) {
        const char *text = expanded.data;
        fprintf(out,
                "#define __global__ inline __attribute__((always_inline))\n"
                "#define __launch_bounds__(...)\n%s\n",
                text);
        /* One mention of the shuffle is the prelude's. */
        bool cooperates = strstr(text, ".barrier()") || count_of(text, "standin_shuffle_xor") > 1;
        int kernels = count_of(text, "__global__");
        for (const char *at = text; (at = strstr(at, "__global__")); at++)
            write_entry(out, at, cooperates, kernels);
    }
    free(expanded.data);
    return out && fclose(out) == 0;
}

static void log_compilation(void)
{
    const char *path = getenv("INGOT_STANDIN_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log) return;
    fputs("compiled\n", log);
    fclose(log);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    char expected[32];
    snprintf(expected, sizeof expected, "-arch=sm_%d", standin_architecture());
    if (option_count < 1 || strncmp(options[0], expected, strlen(expected)) != 0)
        return NVRTC_ERROR_INVALID_OPTION;
    log_compilation();
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/ingot-standin-XXXXXX", standin_temporary_folder());
    if (!mkdtemp(folder)) return NVRTC_ERROR_COMPILATION;
    if (write_source(folder, program->source) && run_in(folder, preprocess_command, "") &&
        write_whole(folder) && run_in(folder, compile_command, machine_flags()))
        program->code = read_in(folder, "code");
    program->log = read_in(folder, "log");
    remove_folder(folder);
    return program->code.data ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

/* The minor version follows the prelude and the flags, so that cached code is never stale. */
nvrtcResult nvrtcVersion(int *major, int *minor)
{
    const char *parts[] = {standin_kernel_abi, standin_prelude, standin_hopper, compile_command,
                           machine_flags()};
    unsigned hash = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *c = parts[i]; *c; c++) hash = hash * 31 + (unsigned char)*c;
    *major = 12;
    *minor = 100 + (int)(hash % 1000003);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    *count = 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures)
{
    architectures[0] = standin_architecture();
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *out, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names)
{
    (void)name, (void)header_count, (void)headers, (void)header_names;
    *out = calloc(1, sizeof **out);
    if (*out && ((*out)->source = strdup(source))) return NVRTC_SUCCESS;
    free(*out);
    return NVRTC_ERROR_OUT_OF_MEMORY;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    free((*program)->source);
    free((*program)->log.data);
    free((*program)->code.data);
    free(*program);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    *size = program->log.size + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log)
{
    memcpy(log, program->log.data ? program->log.data : "", program->log.size + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    *size = program->code.size;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *code)
{
    memcpy(code, program->code.data, program->code.size);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size)
{
    return nvrtcGetCUBINSize(program, size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *code)
{
    return nvrtcGetCUBIN(program, code);
}
