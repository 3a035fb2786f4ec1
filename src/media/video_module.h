/* What ingot-video.so exports. FFmpeg's libraries take far longer to load than all the rest of
 * Ingot, so the command line is not linked with them. */
#ifndef IG_MEDIA_VIDEO_MODULE_H
#define IG_MEDIA_VIDEO_MODULE_H

#include "media/video.h"

#define IG_VIDEO_MODULE_FILE "ingot-video.so"

/* As the functions of video.h. */
typedef struct {
    const char *version;
    __typeof__(ig_video_open) *open;
    __typeof__(ig_video_read) *read;
    __typeof__(ig_video_close) *close;
    __typeof__(ig_video_create) *create;
    __typeof__(ig_video_write) *write;
    __typeof__(ig_video_finish) *finish;
    __typeof__(ig_video_abandon) *abandon;
} ig_video_calls;

/* Called once. */
INGOT_API const ig_video_calls *ingot_video_start(void);

#endif
