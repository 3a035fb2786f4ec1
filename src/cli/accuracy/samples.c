#include "samples.h"

#include "cli/tensor_file.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static bool is_tensor_name(const char *path)
{
    return cli_has_extension(path, ".npy") || cli_has_extension(path, ".pb") ||
           cli_has_extension(path, ".npz");
}

static int is_tensor_entry(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && is_tensor_name(entry->d_name);
}

static ingot_status add_file(cli_samples *s, cli_tensor_files *files, const char *folder,
                             const char *name, ingot_error *error)
{
    size_t room = strlen(folder) + strlen(name) + 2;
    char *path = IG_ARENA_NEW(&s->arena, char, room);
    files->paths = ig_arena_grow(&s->arena, files->paths, files->path_count, sizeof *files->paths);
    if (!path || !files->paths) return CLI_NO_MEMORY(error);
    snprintf(path, room, "%s%s%s", folder, *folder ? "/" : "", name);
    files->paths[files->path_count++] = path;
    return INGOT_OK;
}

/* Adds nothing where the path is neither a tensor file nor a folder with some. */
static ingot_status add_path(cli_samples *s, cli_tensor_files *files, const char *path,
                             ingot_error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_tensor_entry, alphasort);
    if (count < 0) return is_tensor_name(path) ? add_file(s, files, "", path, error) : INGOT_OK;
    ingot_status status = INGOT_OK;
    for (int i = 0; i < count; i++) {
        if (status == INGOT_OK) status = add_file(s, files, path, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* The input that the word names, and else the one in its place. Moves the word past a name. */
static cli_tensor_files *files_for(const cli_samples *s, const char **word, size_t place)
{
    for (cli_tensor_files *files = s->files; files < s->files + s->input_count; files++) {
        size_t length = strlen(files->input->name);
        if (strncmp(*word, files->input->name, length) != 0 || (*word)[length] != '=') continue;
        *word += length + 1;
        return files;
    }
    return &s->files[place % s->input_count];
}

static bool fits(const ingot_shape *shape, const ingot_shape *declared)
{
    for (int axis = 0; axis < shape->rank && shape->rank == declared->rank; axis++)
        if (declared->dims[axis] != INGOT_DYNAMIC && declared->dims[axis] != shape->dims[axis])
            return false;
    return shape->rank == declared->rank;
}

/* Samples may be stacked on an axis of their own, or joined along the batch. Returns their count.
 */
static size_t divide(cli_tensor_files *files, int64_t open_batch)
{
    const ingot_shape *declared = &files->input->shape;
    ingot_shape *shape = &files->sample_shape;
    int64_t rows = shape->rank ? shape->dims[0] : 1;
    if (shape->rank == declared->rank + 1) {
        memmove(shape->dims, shape->dims + 1, --shape->rank * sizeof *shape->dims);
        return (size_t)rows;
    }
    if (shape->rank == 0 || shape->rank != declared->rank) return 1;
    int64_t batch = declared->dims[0] == INGOT_DYNAMIC ? open_batch : declared->dims[0];
    if (batch <= 0 || rows % batch) return 1;
    shape->dims[0] = batch;
    return (size_t)(rows / batch);
}

static ingot_status load(cli_tensor_files *files, size_t index, int64_t open_batch,
                         ingot_error *error)
{
    const ingot_tensor_info *input = files->input;
    free(files->tensor.data);
    files->tensor.data = NULL;
    CLI_TRY(cli_tensor_read(files->paths[index], input, &files->tensor, error));
    files->sample_shape = files->tensor.shape;
    files->sample_count = files->path_count > 1 ? files->path_count : divide(files, open_batch);
    if (fits(&files->sample_shape, &input->shape)) return INGOT_OK;
    return CLI_FAIL(error, "input '%s' takes the shape %s, but '%s' has the shape %s", input->name,
                    cli_shape_phrase(&input->shape, input->dim_names).text, files->paths[index],
                    cli_shape_phrase(&files->tensor.shape, NULL).text);
}

static ingot_status read_tensors(void *user, size_t index, ingot_host_tensor *inputs,
                                 ingot_error *error)
{
    cli_samples *s = user;
    for (size_t i = 0; i < s->input_count; i++) {
        cli_tensor_files *files = &s->files[i];
        if (files->path_count > 1) CLI_TRY(load(files, index, 0, error));
        size_t offset =
            files->path_count > 1 ? 0 : index * (files->tensor.bytes / files->sample_count);
        inputs[i] = (ingot_host_tensor){files->tensor.dtype, files->sample_shape,
                                        (const char *)files->tensor.data + offset};
    }
    return INGOT_OK;
}

/* A first axis that is open is taken for a batch only where there can be little doubt. */
static int64_t open_batch_of(const cli_samples *s, const cli_session *session)
{
    if (s->input_count > 1 || s->files->input->shape.rank < 3) return 0;
    int64_t least = session->engine ? ingot_engine_profile(session->engine, 0, 0)->min.dims[0] : 1;
    return least > 1 ? least : 1;
}

static ingot_status open_tensors(cli_samples *s, const cli_session *session, ingot_error *error)
{
    for (cli_tensor_files *files = s->files; files < s->files + s->input_count; files++) {
        if (!files->path_count)
            return CLI_FAIL(error, "there is no .npy file for input '%s'", files->input->name);
        CLI_TRY(load(files, 0, open_batch_of(s, session), error));
        if (files->sample_count != s->files->sample_count)
            return CLI_FAIL(error, "there are %zu samples for input '%s', but %zu for '%s'",
                            s->files->sample_count, s->files->input->name, files->sample_count,
                            files->input->name);
    }
    s->samples = (ingot_samples){s->files->sample_count, read_tensors, s};
    return INGOT_OK;
}

ingot_status cli_samples_open(cli_samples *out, const cli_session *session, cli_paths paths,
                              ingot_error *error)
{
    const ingot_engine *engine = session->engine;
    size_t count =
        engine ? ingot_engine_input_count(engine) : ingot_network_input_count(session->network);
    if (!count) return CLI_FAIL(error, "the model has no inputs, so it takes no samples");
    if (!(out->files = IG_ARENA_NEW(&out->arena, cli_tensor_files, count)))
        return CLI_NO_MEMORY(error);
    out->input_count = count;
    for (size_t i = 0; i < count; i++)
        out->files[i].input =
            engine ? ingot_engine_input(engine, i) : ingot_network_input(session->network, i);
    const char *other = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        cli_tensor_files *files = files_for(out, &path, i);
        size_t before = files->path_count;
        CLI_TRY(add_path(out, files, path, error));
        if (files->path_count == before) other = path;
    }
    if (!other) return open_tensors(out, session, error);
    if (count == 1 && !out->files->path_count) return cli_open_pictures(out, session, paths, error);
    return CLI_FAIL(error, "'%s' is neither a .npy file nor a folder with some", other);
}

void cli_samples_close(cli_samples *samples)
{
    for (size_t i = 0; i < samples->input_count; i++) free(samples->files[i].tensor.data);
    for (size_t i = 0; i < samples->batch; i++) ig_picture_free(&samples->pictures[i]);
    ingot_vision_free(samples->preparer);
    ingot_engine_free(samples->engine);
    cli_sources_free(&samples->sources);
    ig_arena_free(&samples->arena);
}
