/* What a file holds, told from its first bytes. */
#ifndef IG_MEDIA_KIND_H
#define IG_MEDIA_KIND_H

#include "base/error.h"

typedef enum {
    IG_MEDIA_OTHER,         /* empty, binary, or a known format that is none of these */
    IG_MEDIA_TEXT,          /* may be a list of files */
    IG_MEDIA_PICTURE,       /* for picture.h */
    IG_MEDIA_OTHER_PICTURE, /* GIF, TIFF, HEIC...: ig_picture_read refuses it by name */
    IG_MEDIA_VIDEO,         /* for video.h */
    IG_MEDIA_VOLUME         /* for nifti.h */
} ig_media_kind;

typedef struct {
    ig_media_kind kind;
    const char *description; /* completes "it is ...": "a JPEG picture", "an empty file" */
} ig_media_type;

ig_media_type ig_media_type_of(const void *bytes, size_t size);
/* Fails, naming the path, for what cannot be read or is not a regular file. */
ingot_status ig_media_type_of_file(const char *path, ig_media_type *type, ingot_error *error);

/* The kind that a name's extension promises, in any capitals; IG_MEDIA_OTHER if none. It tells a
 * broken picture in a folder from a file that never was one. */
ig_media_kind ig_media_kind_of_name(const char *path);

#endif
