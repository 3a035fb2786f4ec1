/* What the two stand-in libraries have in common. */
#ifndef STANDIN_EXPORT_H
#define STANDIN_EXPORT_H

#include <stdlib.h>

/* Declares a call of a list in abi.h, which checks its definition against that list. */
#define STANDIN_EXPORT(name, ...) __attribute__((visibility("default"))) int name(__VA_ARGS__);

static inline const char *standin_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/* 61 for Pascal, unless $INGOT_STANDIN_CARD is another, such as 86 or 90. */
static inline int standin_architecture(void)
{
    const char *card = getenv("INGOT_STANDIN_CARD");
    return card ? (int)strtol(card, NULL, 10) : 61;
}

#endif
