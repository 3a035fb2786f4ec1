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

/* A Pascal card, or with $INGOT_STANDIN_MMA an Ampere one. */
static inline int standin_architecture(void)
{
    return getenv("INGOT_STANDIN_MMA") ? 86 : 61;
}

#endif
