#include "text.h"

#include <inttypes.h>
#include <string.h>

/* Bytes of the well-formed UTF-8 character at `text`; 0 if there is none. */
static size_t decode_utf8(const unsigned char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (text[0] < 0x80) return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_harmless(uint32_t code, cli_text_mode mode)
{
    if (code < 0x20) return mode == CLI_FOR_JSON || (mode == CLI_MANY_LINES && code == '\n');
    bool control = code >= 0x7f && code < 0xa0;
    bool turns_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !turns_direction;
}

void cli_write_text(FILE *file, const char *text, cli_text_mode mode)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t code;
        size_t length = decode_utf8(at, &code);
        if (length && is_harmless(code, mode)) {
            fwrite(at, 1, length, file);
            at += length;
        } else {
            fprintf(file, "\\x%02x", *at++);
        }
    }
}

void cli_print_name(const char *name)
{
    cli_write_text(stdout, name, CLI_ONE_LINE);
}

void cli_print_tensor(const ingot_tensor_info *tensor)
{
    cli_print_name(tensor->name);
    printf("  %s ", ingot_dtype_name(tensor->dtype));
    cli_print_name(cli_shape_phrase(&tensor->shape, tensor->dim_names).text);
}

static void append(cli_phrase *phrase, const char *text)
{
    size_t used = strlen(phrase->text);
    snprintf(phrase->text + used, sizeof phrase->text - used, "%.44s", text);
}

static void append_dims(cli_phrase *phrase, const ingot_shape *shape, const char *const *dim_names,
                        const char *separator)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        char size[24] = "?";
        bool dynamic = shape->dims[axis] == INGOT_DYNAMIC;
        if (!dynamic) snprintf(size, sizeof size, "%" PRId64, shape->dims[axis]);
        if (axis) append(phrase, separator);
        append(phrase, dynamic && dim_names && dim_names[axis] ? dim_names[axis] : size);
    }
}

cli_phrase cli_shape_phrase(const ingot_shape *shape, const char *const *dim_names)
{
    cli_phrase phrase = {"["};
    append_dims(&phrase, shape, dim_names, ", ");
    append(&phrase, "]");
    return phrase;
}

cli_phrase cli_shape_argument(const ingot_shape *shape)
{
    cli_phrase phrase = {""};
    append_dims(&phrase, shape, NULL, "x");
    return phrase;
}

cli_phrase cli_amount_phrase(double amount, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t scale = 0;
    for (; amount >= 999.5 && scale + 1 < sizeof prefixes / sizeof *prefixes; scale++)
        amount /= 1000;
    cli_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.3g %s%s", amount, prefixes[scale], unit);
    return phrase;
}
