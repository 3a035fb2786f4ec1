#include "inputs.h"

#include "tensor_file.h"
#include "text.h"

#include <string.h>

/* Ends a message by saying which inputs there are. */
static ingot_status fail_with_list(const cli_session *session, ingot_error *error)
{
    cli_error_append(error, "; the model takes%s", session->input_count ? "" : " no inputs");
    for (size_t i = 0; i < session->input_count; i++) {
        const ingot_tensor_info *input = &session->inputs[i].info;
        cli_error_append(error, "%s '%s' (%s %s)", i ? "," : "", input->name,
                         ingot_dtype_name(input->dtype),
                         cli_shape_phrase(&input->shape, input->dim_names).text);
    }
    return INGOT_INVALID_ARGUMENT;
}

bool cli_is_dynamic(const ingot_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == INGOT_DYNAMIC) return true;
    return false;
}

/* Fills in the dynamic dimensions, unless the shapes disagree. */
static bool narrow_shape(ingot_shape *shape, const ingot_shape *given)
{
    ingot_shape narrowed = *shape;
    if (given->rank != shape->rank) return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (given->dims[axis] == INGOT_DYNAMIC) continue;
        if (narrowed.dims[axis] == INGOT_DYNAMIC) narrowed.dims[axis] = given->dims[axis];
        if (narrowed.dims[axis] != given->dims[axis]) return false;
    }
    *shape = narrowed;
    return true;
}

static ingot_status apply_shape(cli_session *session, const cli_named_shape *given,
                                ingot_error *error)
{
    for (size_t i = 0; i < session->input_count; i++) {
        ingot_tensor_info *input = &session->inputs[i].info;
        if (strcmp(input->name, given->name) != 0) continue;
        if (narrow_shape(&input->shape, &given->range.opt)) return INGOT_OK;
        return CLI_FAIL(error, "input '%s' has the shape %s, but --shape gives %s", input->name,
                        cli_shape_phrase(&input->shape, input->dim_names).text,
                        cli_shape_phrase(&given->range.opt, NULL).text);
    }
    cli_error_set(error, "--shape: there is no input named '%s'", given->name);
    return fail_with_list(session, error);
}

ingot_status cli_apply_shape_options(cli_session *session, ingot_error *error)
{
    for (size_t i = 0; i < session->arguments->shape_count; i++)
        CLI_TRY(apply_shape(session, &session->arguments->shapes[i], error));
    return INGOT_OK;
}

/* Both the name and the path may hold '=', so the longest name that fits wins. */
static ingot_status assign_named_file(cli_session *session, const char *word, ingot_error *error)
{
    cli_port *found = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < session->input_count; i++) {
        const char *name = session->inputs[i].info.name;
        size_t length = strlen(name);
        if (length < longest || strncmp(word, name, length) != 0 || word[length] != '=') continue;
        found = &session->inputs[i];
        longest = length;
    }
    if (!found) {
        cli_error_set(error, "there is no input named '%.*s'", (int)strcspn(word, "="), word);
        return fail_with_list(session, error);
    }
    if (found->path) return CLI_FAIL(error, "input '%s' is given twice", found->info.name);
    found->path = word + longest + 1;
    return INGOT_OK;
}

static ingot_status assign_files(cli_session *session, bool all_needed, ingot_error *error)
{
    const cli_arguments *arguments = session->arguments;
    for (size_t i = 0; i < arguments->named_file_count; i++)
        CLI_TRY(assign_named_file(session, arguments->named_files[i], error));
    size_t used = 0;
    for (size_t i = 0; i < session->input_count; i++) {
        cli_port *input = &session->inputs[i];
        if (!input->path && used < arguments->file_count) input->path = arguments->files[used++];
        if (input->path || !all_needed) continue;
        cli_error_set(error, "no file is given for input '%s'", input->info.name);
        return fail_with_list(session, error);
    }
    if (used == arguments->file_count) return INGOT_OK;
    cli_error_set(error, "'%s' is one input too many", arguments->files[used]);
    return fail_with_list(session, error);
}

static ingot_status read_input(cli_port *input, ingot_error *error)
{
    ingot_tensor_info *info = &input->info;
    cli_tensor *tensor = &input->tensor;
    CLI_TRY(cli_tensor_read(input->path, info, tensor, error));
    ingot_dtype in_numpy = info->dtype == INGOT_BFLOAT16 ? INGOT_FLOAT32 : info->dtype;
    bool stays_float = input->is_scaled && cli_dtype_kind(tensor->dtype) == 'f';
    if (input->is_scaled) in_numpy = INGOT_FLOAT32;
    if (tensor->dtype != info->dtype && tensor->dtype != in_numpy && !stays_float)
        return CLI_FAIL(error,
                        "input '%s' takes %s, but '%s' holds %s; convert it with "
                        "array.astype(\"%s\")",
                        info->name, ingot_dtype_name(info->dtype), input->path,
                        ingot_dtype_name(tensor->dtype), ingot_dtype_name(in_numpy));
    if (!narrow_shape(&info->shape, &tensor->shape))
        return CLI_FAIL(error, "input '%s' takes the shape %s, but '%s' has the shape %s",
                        info->name, cli_shape_phrase(&info->shape, info->dim_names).text,
                        input->path, cli_shape_phrase(&tensor->shape, NULL).text);
    if (tensor->dtype != info->dtype && !stays_float) cli_tensor_round_to_bfloat16(tensor);
    /* Kernels count on a bool being 0 or 1. */
    for (size_t i = 0; tensor->dtype == INGOT_BOOL && i < tensor->count; i++)
        cli_tensor_set_bits(tensor, i, cli_tensor_bits(tensor, i) != 0);
    return INGOT_OK;
}

ingot_status cli_read_inputs(cli_session *session, bool all_needed, ingot_error *error)
{
    CLI_TRY(assign_files(session, all_needed, error));
    for (size_t i = 0; i < session->input_count; i++)
        if (session->inputs[i].path) CLI_TRY(read_input(&session->inputs[i], error));
    return INGOT_OK;
}

static int64_t size_of_name(const cli_session *session, const char *name)
{
    for (size_t i = 0; i < session->input_count; i++) {
        const ingot_tensor_info *input = &session->inputs[i].info;
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->shape.dims[axis] != INGOT_DYNAMIC && input->dim_names[axis] &&
                strcmp(input->dim_names[axis], name) == 0)
                return input->shape.dims[axis];
    }
    return INGOT_DYNAMIC;
}

static void share_named_sizes(cli_session *session)
{
    for (size_t i = 0; i < session->input_count; i++) {
        ingot_tensor_info *input = &session->inputs[i].info;
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->shape.dims[axis] == INGOT_DYNAMIC && input->dim_names[axis])
                input->shape.dims[axis] = size_of_name(session, input->dim_names[axis]);
    }
}

static void assume_first_profile(cli_session *session)
{
    for (size_t i = 0; session->engine && i < session->input_count; i++) {
        cli_port *input = &session->inputs[i];
        const ingot_shape *opt = &ingot_engine_profile(session->engine, 0, i)->opt;
        for (int axis = 0; axis < opt->rank; axis++) {
            if (input->info.shape.dims[axis] != INGOT_DYNAMIC) continue;
            input->info.shape.dims[axis] = opt->dims[axis];
            input->assumed |= opt->dims[axis] != INGOT_DYNAMIC;
        }
    }
}

void cli_assume_usual_shapes(cli_session *session)
{
    share_named_sizes(session);
    assume_first_profile(session);
    share_named_sizes(session);
    for (size_t i = 0; i < session->input_count; i++) {
        ingot_shape *shape = &session->inputs[i].info.shape;
        if (shape->rank == 0 || shape->dims[0] != INGOT_DYNAMIC) continue;
        shape->dims[0] = 1;
        session->inputs[i].assumed = true;
    }
    share_named_sizes(session);
}

void cli_note_assumed_shapes(const cli_session *session)
{
    for (size_t i = 0; i < session->input_count; i++) {
        const ingot_tensor_info *input = &session->inputs[i].info;
        if (session->inputs[i].assumed)
            cli_note("input '%s' is dynamic; assuming --shape %s=%s", input->name, input->name,
                     cli_shape_argument(&input->shape).text);
    }
}
