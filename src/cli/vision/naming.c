#include "naming.h"

#include "base/file.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_STEM = 200, LONGEST_FOLDER = PATH_MAX - 2 * NAME_MAX, MOST_NOTES = 5 };

typedef struct {
    const char *path;
    size_t last_number; /* that was tried for another source that wanted this path */
} claim;

typedef struct {
    cli_job *job;
    void *claims; /* a search tree that ignores capitals, as some file systems do */
    size_t renamed_count;
} namer;

/* NULL where there is none. */
typedef struct {
    const char *of[CLI_RESULT_KINDS];
} suffixes;

cli_path cli_stem_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strlen(name);
    if (length > 3 && strcasecmp(name + length - 3, ".gz") == 0) length -= 3;
    const char *dot = memrchr(name, '.', length);
    if (dot && dot > name) length = (size_t)(dot - name);
    if (length > LONGEST_STEM) {
        length = LONGEST_STEM;
        while (length > 1 && (name[length] & 0xc0) == 0x80) length--; /* within a character */
    }
    cli_path stem;
    snprintf(stem.text, sizeof stem.text, "%.*s", (int)length, name);
    return stem;
}

static suffixes suffixes_of(const cli_job *job, const cli_source *source)
{
    if (source->kind == IG_MEDIA_VOLUME) return (suffixes){{NULL, ".labels.nii.gz"}};
    bool video = source->kind == IG_MEDIA_VIDEO;
    suffixes found = {0};
    if (!job->flags->no_pictures)
        found.of[CLI_ANNOTATED] = video ? ".mp4" : source->is_jpeg ? ".jpg" : ".png";
    if (job->info->task == INGOT_TASK_SEGMENT)
        found.of[CLI_PLAIN_RESULT] = video ? ".masks" : ".mask.png";
    if (job->flags->save_yolo) found.of[CLI_PLAIN_RESULT] = video ? ".labels" : ".txt";
    return found;
}

/* LONGEST_FOLDER and LONGEST_STEM leave room for any suffix. */
static void append(cli_path *path, const char *text)
{
    strncat(path->text, text, sizeof path->text - strlen(path->text) - 1);
}

static cli_path joined(const char *start, const char *end)
{
    cli_path path;
    path.text[0] = '\0';
    append(&path, start);
    append(&path, end);
    return path;
}

bool cli_result_path(const cli_job *job, const cli_source *source, cli_result_kind kind,
                     cli_path *path)
{
    const char *suffix = source->result_stem ? suffixes_of(job, source).of[kind] : NULL;
    if (suffix) *path = joined(source->result_stem, suffix);
    return suffix;
}

bool cli_plain_result_path(const cli_job *job, const cli_item *item, cli_path *path)
{
    if (!cli_result_path(job, item->source, CLI_PLAIN_RESULT, path)) return false;
    if (item->source->kind != IG_MEDIA_VIDEO) return true;
    char name[32];
    snprintf(name, sizeof name, "/%06lld.%s", (long long)item->frame,
             job->flags->save_yolo ? "txt" : "png");
    append(path, name);
    return true;
}

static int compare_claims(const void *left, const void *right)
{
    return strcasecmp(((const claim *)left)->path, ((const claim *)right)->path);
}

static claim *find_claim(const namer *naming, const char *path)
{
    claim **found = tfind(&(claim){.path = path}, &naming->claims, compare_claims);
    return found ? *found : NULL;
}

static ingot_status add_claim(namer *naming, const char *path, ingot_error *error)
{
    if (find_claim(naming, path)) return INGOT_OK;
    size_t size = strlen(path) + 1;
    claim *added = malloc(sizeof *added + size);
    if (!added) return CLI_NO_MEMORY(error);
    *added = (claim){.path = memcpy(added + 1, path, size), .last_number = 1};
    if (tsearch(added, &naming->claims, compare_claims)) return INGOT_OK;
    free(added);
    return CLI_NO_MEMORY(error);
}

/* Links and folders are never replaced. */
static bool is_free(const namer *naming, const char *path)
{
    struct stat file;
    if (find_claim(naming, path)) return false;
    if (lstat(path, &file) != 0) return true;
    return naming->job->flags->overwrite && S_ISREG(file.st_mode) &&
           !cli_sources_include(&naming->job->sources, &file);
}

/* NULL if all the names are free. */
static const char *taken_suffix(const namer *naming, const char *stem, suffixes wanted)
{
    for (size_t i = 0; i < CLI_RESULT_KINDS; i++)
        if (wanted.of[i] && !is_free(naming, joined(stem, wanted.of[i]).text)) return wanted.of[i];
    return NULL;
}

static ingot_status claim_stem(namer *naming, const char *stem, suffixes wanted, const char **kept,
                               ingot_error *error)
{
    for (size_t i = 0; i < CLI_RESULT_KINDS; i++)
        if (wanted.of[i]) CLI_TRY(add_claim(naming, joined(stem, wanted.of[i]).text, error));
    *kept = ig_arena_string(&naming->job->sources.arena, stem, strlen(stem));
    return *kept ? INGOT_OK : CLI_NO_MEMORY(error);
}

/* Takes the first of STEM, STEM-2, STEM-3... under which all the names are free. */
static ingot_status claim_numbered(namer *naming, const char *stem, suffixes wanted,
                                   const char *owner, const char **kept, ingot_error *error)
{
    const char *taken = taken_suffix(naming, stem, wanted);
    if (!taken) return claim_stem(naming, stem, wanted, kept, error);
    cli_path obstacle = joined(stem, taken), numbered;
    CLI_TRY(add_claim(naming, obstacle.text, error));
    claim *counter = find_claim(naming, obstacle.text);
    do {
        char number[24];
        snprintf(number, sizeof number, "-%zu", ++counter->last_number);
        numbered = joined(stem, number);
    } while (taken_suffix(naming, numbered.text, wanted));
    if (naming->renamed_count++ < MOST_NOTES)
        cli_note("'%s' is taken, so '%s' gets '%s%s'", obstacle.text, owner, numbered.text, taken);
    return claim_stem(naming, numbered.text, wanted, kept, error);
}

static cli_path in_folder(const cli_job *job, const char *name)
{
    const char *folder = job->arguments->destination;
    cli_path path = joined(folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    append(&path, name);
    return path;
}

static ingot_status name_shared_file(namer *naming, const char *name, const char *suffix,
                                     const char *flag, const char **path, ingot_error *error)
{
    const char *stem;
    CLI_TRY(claim_numbered(naming, in_folder(naming->job, name).text, (suffixes){{suffix}}, flag,
                           &stem, error));
    cli_path whole = joined(stem, suffix);
    *path = ig_arena_string(&naming->job->sources.arena, whole.text, strlen(whole.text));
    return *path ? INGOT_OK : CLI_NO_MEMORY(error);
}

/* Plain names are given out first, so that a-2.jpg keeps its own beside a second a.jpg. */
static ingot_status name_sources(namer *naming, bool with_numbers, ingot_error *error)
{
    cli_job *job = naming->job;
    for (size_t i = 0; i < job->sources.count; i++) {
        cli_source *source = &job->sources.items[i];
        if (source->result_stem) continue;
        suffixes wanted = suffixes_of(job, source);
        cli_path stem = in_folder(job, cli_stem_of(source->path).text);
        if (with_numbers || !taken_suffix(naming, stem.text, wanted))
            CLI_TRY(claim_numbered(naming, stem.text, wanted, source->path, &source->result_stem,
                                   error));
    }
    return INGOT_OK;
}

static ingot_status name_all(namer *naming, ingot_error *error)
{
    cli_job *job = naming->job;
    if (job->flags->save_json)
        CLI_TRY(
            name_shared_file(naming, "results", ".jsonl", "--save-json", &job->lines_path, error));
    if (job->flags->save_coco)
        CLI_TRY(name_shared_file(naming, "coco", ".json", "--save-coco", &job->coco_path, error));
    CLI_TRY(name_sources(naming, false, error));
    CLI_TRY(name_sources(naming, true, error));
    if (naming->renamed_count > MOST_NOTES)
        cli_note("%zu more names are numbered likewise", naming->renamed_count - MOST_NOTES);
    if (naming->renamed_count && !job->flags->overwrite)
        cli_note("--overwrite replaces the files of earlier runs");
    return INGOT_OK;
}

ingot_status cli_name_results(cli_job *job, ingot_error *error)
{
    const char *folder = job->arguments->destination;
    if (strlen(folder) > LONGEST_FOLDER)
        return CLI_FAIL(error, "cannot write '%s': %s", folder, strerror(ENAMETOOLONG));
    CLI_TRY(ig_make_folder(folder, error));
    namer naming = {.job = job};
    ingot_status status = name_all(&naming, error);
    tdestroy(naming.claims, free);
    return status;
}
