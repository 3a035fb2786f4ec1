/* Names, shapes and amounts as text. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "ingot/ingot.h"

#include <stdio.h>

/* Which ASCII control characters are let through: none, line breaks, or all (JSON escapes them). */
typedef enum { CLI_ONE_LINE, CLI_MANY_LINES, CLI_FOR_JSON } cli_text_mode;

/* A model's names may hold any bytes. What is not printable UTF-8 is written as \xNN. */
void cli_write_text(FILE *file, const char *text, cli_text_mode mode);
/* One line of such text, on standard output. */
void cli_print_name(const char *name);
/* Its name, type and shape, on standard output. */
void cli_print_tensor(const ingot_tensor_info *tensor);

/* Returned by value, for use within one call of printf. */
typedef struct {
    char text[384];
} cli_phrase;

/* Such as "[batch, 3, 224, 224]". `dim_names` may be NULL. */
cli_phrase cli_shape_phrase(const ingot_shape *shape, const char *const *dim_names);
/* Such as "1x3x224x224", as --shape takes it. */
cli_phrase cli_shape_argument(const ingot_shape *shape);
/* Such as "8.18 GFLOP". */
cli_phrase cli_amount_phrase(double amount, const char *unit);

#endif
