#include "sources.h"

#include "flags.h"
#include "media/lines.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    dev_t device;
    ino_t inode;
} identity;

typedef struct {
    cli_sources *sources;
    bool volumes, recursive;
    size_t other_files, sub_folders; /* passed over in the folder now being listed */
    ingot_error cause;               /* of the latest refusal */
} lister;

static int compare_identities(const void *left, const void *right)
{
    const identity *a = left, *b = right;
    if (a->device != b->device) return a->device < b->device ? -1 : 1;
    return a->inode < b->inode ? -1 : a->inode > b->inode;
}

bool cli_sources_include(const cli_sources *sources, const struct stat *file)
{
    return tfind(&(identity){file->st_dev, file->st_ino}, &sources->inputs, compare_identities);
}

static ingot_status protect(cli_sources *sources, const char *path, ingot_error *error)
{
    struct stat file;
    if (!path || stat(path, &file) != 0 || cli_sources_include(sources, &file)) return INGOT_OK;
    identity *added = ig_arena_array(&sources->arena, 1, sizeof *added);
    if (!added) return CLI_NO_MEMORY(error);
    *added = (identity){file.st_dev, file.st_ino};
    return tsearch(added, &sources->inputs, compare_identities) ? INGOT_OK : CLI_NO_MEMORY(error);
}

void cli_report_skipped(const ingot_error *cause)
{
    cli_warn("skipped: %s", cause->message);
}

/* The listing goes on. */
static ingot_status refuse(lister *listing)
{
    cli_report_skipped(&listing->cause);
    listing->sources->refused_count++;
    return INGOT_OK;
}

static const char *wanted_words(const lister *listing)
{
    return listing->volumes ? "NIfTI volumes" : "pictures or videos";
}

static bool is_wanted(const lister *listing, ig_media_kind kind)
{
    if (listing->volumes) return kind == IG_MEDIA_VOLUME;
    return kind == IG_MEDIA_PICTURE || kind == IG_MEDIA_OTHER_PICTURE || kind == IG_MEDIA_VIDEO;
}

static ingot_status add_file(lister *listing, const char *path, ig_media_type type,
                             ingot_error *error)
{
    cli_sources *sources = listing->sources;
    CLI_TRY(protect(sources, path, error));
    if (!is_wanted(listing, type.kind)) {
        cli_error_set(&listing->cause, "'%s' is %s, and the model takes %s", path, type.description,
                      wanted_words(listing));
        return refuse(listing);
    }
    cli_source *items =
        ig_arena_grow(&sources->arena, sources->items, sources->count, sizeof *items);
    const char *copy = ig_arena_string(&sources->arena, path, strlen(path));
    if (!items || !copy) return CLI_NO_MEMORY(error);
    sources->items = items;
    sources->items[sources->count++] =
        (cli_source){.path = copy,
                     .kind = type.kind == IG_MEDIA_OTHER_PICTURE ? IG_MEDIA_PICTURE : type.kind,
                     .is_jpeg = strstr(type.description, "JPEG")};
    sources->video_count += type.kind == IG_MEDIA_VIDEO;
    return INGOT_OK;
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* A file whose name promises a source is one, however broken. */
static ingot_status add_folder_file(lister *listing, const char *path, ingot_error *error)
{
    bool promised = is_wanted(listing, ig_media_kind_of_name(path));
    struct stat info;
    ig_media_type type = {.kind = IG_MEDIA_OTHER};
    if (promised || (stat(path, &info) == 0 && S_ISREG(info.st_mode))) {
        if (ig_media_type_of_file(path, &type, &listing->cause) != INGOT_OK) {
            CLI_TRY(protect(listing->sources, path, error));
            return refuse(listing);
        }
    }
    if (promised || is_wanted(listing, type.kind)) return add_file(listing, path, type, error);
    listing->other_files++;
    return INGOT_OK;
}

static ingot_status walk_folder(lister *listing, const char *folder, ingot_error *error);

static ingot_status add_entry(lister *listing, const char *folder, const char *name,
                              ingot_error *error)
{
    char *path;
    if (asprintf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name) < 0)
        return CLI_NO_MEMORY(error);
    ingot_status status = INGOT_OK;
    struct stat link;
    if (name[0] == '.')
        listing->other_files++;
    else if (!is_folder(path))
        status = add_folder_file(listing, path, error);
    else if (listing->recursive && lstat(path, &link) == 0 && !S_ISLNK(link.st_mode))
        status = walk_folder(listing, path, error); /* PATH_MAX bounds the depth */
    else
        listing->sub_folders++;
    free(path);
    return status;
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static ingot_status walk_folder(lister *listing, const char *folder, ingot_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_child, alphasort); /* by bytes, in the C locale */
    if (count < 0) {
        cli_error_set(&listing->cause, "cannot read folder '%s': %s", folder, strerror(errno));
        return refuse(listing);
    }
    ingot_status status = INGOT_OK;
    for (int i = 0; i < count; i++) {
        if (status == INGOT_OK) status = add_entry(listing, folder, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static ingot_status add_folder(lister *listing, const char *folder, ingot_error *error)
{
    const cli_sources *sources = listing->sources;
    size_t before = sources->count + sources->refused_count;
    listing->other_files = listing->sub_folders = 0;
    CLI_TRY(walk_folder(listing, folder, error));
    if (listing->other_files)
        cli_note("'%s': passing over %zu hidden or other file%s", folder, listing->other_files,
                 cli_plural(listing->other_files));
    if (listing->sub_folders)
        cli_note("'%s': passing over %zu %s%s%s", folder, listing->sub_folders,
                 listing->recursive ? "linked folder" : "sub-folder",
                 cli_plural(listing->sub_folders), listing->recursive ? "" : "; see --recursive");
    if (sources->count + sources->refused_count > before) return INGOT_OK;
    cli_error_set(&listing->cause, "folder '%s' has no %s", folder, wanted_words(listing));
    return refuse(listing);
}

/* Beside the list, else from the current folder. */
static bool locate(const char *list, const char *entry, char path[PATH_MAX])
{
    struct stat info;
    const char *slash = strrchr(list, '/');
    int folder_length = slash && entry[0] != '/' ? (int)(slash - list) + 1 : 0;
    if (snprintf(path, PATH_MAX, "%.*s%s", folder_length, list, entry) < PATH_MAX &&
        lstat(path, &info) == 0)
        return true;
    return snprintf(path, PATH_MAX, "%s", entry) < PATH_MAX && lstat(path, &info) == 0;
}

/* As written, else without the quotes and backslashes that Windows gives a path. */
static bool locate_entry(const char *list, const char *entry, char path[PATH_MAX])
{
    if (locate(list, entry, path)) return true;
    char plain[PATH_MAX];
    size_t length = strlen(entry);
    if (length >= sizeof plain) return false;
    bool quoted = length > 2 && entry[0] == '"' && entry[length - 1] == '"';
    snprintf(plain, sizeof plain, "%.*s", (int)length - 2 * quoted, entry + quoted);
    for (char *at = plain; (at = strchr(at, '\\'));) *at = '/';
    return locate(list, plain, path);
}

static ingot_status add_path(lister *listing, const char *path, bool may_be_list,
                             ingot_error *error);

static ingot_status add_lines(lister *listing, const char *list, const ig_lines *lines,
                              ingot_error *error)
{
    const cli_sources *sources = listing->sources;
    size_t before = sources->count + sources->refused_count;
    for (size_t i = 0; i < lines->count; i++) {
        char path[PATH_MAX];
        if (locate_entry(list, lines->items[i], path)) {
            CLI_TRY(add_path(listing, path, false, error));
        } else if (lines->items[i][0] != '#') {
            cli_error_set(&listing->cause, "list '%s', line %zu: there is no file '%s'", list,
                          lines->numbers[i], lines->items[i]);
            refuse(listing);
        }
    }
    if (sources->count + sources->refused_count > before) return INGOT_OK;
    cli_error_set(&listing->cause, "list '%s' names no files", list);
    return refuse(listing);
}

static ingot_status add_list(lister *listing, const char *list, ingot_error *error)
{
    ig_lines lines;
    CLI_TRY(protect(listing->sources, list, error));
    if (ig_lines_read(list, &lines, &listing->cause) != INGOT_OK) return refuse(listing);
    ingot_status status = add_lines(listing, list, &lines, error);
    ig_lines_free(&lines);
    return status;
}

static ingot_status add_path(lister *listing, const char *path, bool may_be_list,
                             ingot_error *error)
{
    if (is_folder(path)) return add_folder(listing, path, error);
    ig_media_type type;
    if (ig_media_type_of_file(path, &type, &listing->cause) != INGOT_OK) {
        CLI_TRY(protect(listing->sources, path, error));
        return refuse(listing);
    }
    /* Text under a picture's name is a failed download rather than a list. */
    ig_media_kind promised = ig_media_kind_of_name(path);
    if (may_be_list && type.kind == IG_MEDIA_TEXT &&
        (promised == IG_MEDIA_OTHER || promised == IG_MEDIA_TEXT))
        return add_list(listing, path, error);
    return add_file(listing, path, type, error);
}

ingot_status cli_sources_list(cli_sources *sources, const cli_arguments *arguments, cli_paths paths,
                              bool volumes, ingot_error *error)
{
    const cli_vision_flags *flags = arguments->vision;
    lister listing = {.sources = sources, .volumes = volumes, .recursive = flags->recursive};
    CLI_TRY(protect(sources, arguments->model, error));
    CLI_TRY(protect(sources, flags->names, error));
    CLI_TRY(protect(sources, flags->categories, error));
    for (size_t i = 0; i < paths.count; i++)
        CLI_TRY(add_path(&listing, paths.items[i], true, error));
    if (sources->count) return INGOT_OK;
    return CLI_FAIL(error, "there are no %s to work on", wanted_words(&listing));
}

static void leave_to_arena(void *key)
{
    (void)key;
}

void cli_sources_free(cli_sources *sources)
{
    tdestroy(sources->inputs, leave_to_arena);
    ig_arena_free(&sources->arena);
}
