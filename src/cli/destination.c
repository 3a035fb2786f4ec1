#include "destination.h"

#include "tensor_file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves room for a file's name within PATH_MAX. */
enum { LONGEST_PATH = PATH_MAX - 128 };

typedef struct {
    char text[PATH_MAX];
} path_text;

static ingot_status cannot_write(const char *path, int cause, ingot_error *error)
{
    return CLI_FAIL(error, "cannot write '%s': %s", path, strerror(cause));
}

static path_text parent_of(const char *path)
{
    path_text copy, parent;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    snprintf(parent.text, sizeof parent.text, "%s", dirname(copy.text));
    return parent;
}

/* The functions that return an int return 0 or an errno. */
static int folder_problem(const char *folder)
{
    struct stat info;
    if (strlen(folder) > LONGEST_PATH) return ENAMETOOLONG;
    if (stat(folder, &info) != 0) return errno;
    if (!S_ISDIR(info.st_mode)) return ENOTDIR;
    return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

ingot_status cli_check_file_path(const char *flag, const char *path, const char *model,
                                 ingot_error *error)
{
    struct stat target, source;
    if (stat(path, &target) != 0) {
        if (errno != ENOENT) return cannot_write(path, errno, error);
        if (path[strlen(path) - 1] == '/') return cannot_write(path, EISDIR, error);
    } else if (stat(model, &source) == 0 && source.st_dev == target.st_dev &&
               source.st_ino == target.st_ino) {
        return CLI_FAIL(error, "%s '%s' would overwrite the model; choose another name", flag,
                        path);
    } else if (!S_ISREG(target.st_mode)) {
        return S_ISDIR(target.st_mode) ? cannot_write(path, EISDIR, error) : INGOT_OK;
    }
    int cause = folder_problem(parent_of(path).text);
    return cause ? cannot_write(path, cause, error) : INGOT_OK;
}

ingot_status cli_check_output_folder(const char *folder, ingot_error *error)
{
    int cause = folder_problem(folder);
    for (path_text above = parent_of(folder); cause == ENOENT; above = parent_of(above.text)) {
        cause = folder_problem(above.text);
        if (strcmp(above.text, ".") == 0) break;
    }
    return cause ? cannot_write(folder, cause, error) : INGOT_OK;
}

static int make_folders(const char *folder)
{
    path_text start;
    for (size_t end = 1, length = strlen(folder); end <= length; end++) {
        if (end < length && folder[end] != '/') continue;
        snprintf(start.text, sizeof start.text, "%.*s", (int)end, folder);
        if (mkdir(start.text, 0777) != 0 && errno != EEXIST) return errno;
    }
    return 0;
}

static path_text final_path(const char *folder, size_t index)
{
    path_text path;
    snprintf(path.text, sizeof path.text, "%s/output_%zu.npy", folder, index);
    return path;
}

static path_text temporary_path(const char *folder, size_t index)
{
    path_text path;
    snprintf(path.text, sizeof path.text, "%s/.output_%zu.%d.tmp", folder, index, (int)getpid());
    return path;
}

static int write_temporary(const char *folder, size_t index, const cli_tensor *tensor)
{
    struct stat info;
    if (lstat(final_path(folder, index).text, &info) == 0 && S_ISDIR(info.st_mode)) return EISDIR;
    path_text path = temporary_path(folder, index);
    unlink(path.text); /* left by a killed process that had our number */
    FILE *file = fopen(path.text, "wbx");
    if (!file) return errno;
    cli_npy_write(file, tensor);
    int cause = ferror(file) ? errno : 0;
    return fclose(file) != 0 && !cause ? errno : cause;
}

static ingot_status write_and_rename(const char *folder, const cli_port *outputs, size_t count,
                                     ingot_error *error)
{
    for (size_t i = 0; i < count; i++) {
        int cause = write_temporary(folder, i, &outputs[i].tensor);
        if (cause) return cannot_write(final_path(folder, i).text, cause, error);
        CLI_TRY(cli_check_interrupt(error));
    }
    for (size_t i = 0; i < count; i++) {
        if (rename(temporary_path(folder, i).text, final_path(folder, i).text) == 0) continue;
        int cause = errno;
        for (size_t renamed = 0; renamed < i; renamed++) unlink(final_path(folder, renamed).text);
        return cannot_write(final_path(folder, i).text, cause, error);
    }
    return INGOT_OK;
}

ingot_status cli_write_outputs(const char *folder, const cli_port *outputs, size_t count,
                               ingot_error *error)
{
    int cause = make_folders(folder);
    if (cause) return cannot_write(folder, cause, error);
    cli_hold_interrupts();
    ingot_status status = write_and_rename(folder, outputs, count, error);
    for (size_t i = 0; i < count && status != INGOT_OK; i++) unlink(temporary_path(folder, i).text);
    cli_release_interrupts();
    return status;
}
