/* Video files as RGB frames. The work is done by ingot-video.so, which is built where FFmpeg's
 * libraries are found and is loaded from beside the executable on first use. Without it, opening
 * fails with INGOT_UNSUPPORTED. A reader or writer belongs to one thread at a time.
 * Errors name the path. */
#ifndef IG_MEDIA_VIDEO_H
#define IG_MEDIA_VIDEO_H

#include "media/picture.h"

typedef struct ig_video_reader ig_video_reader;
typedef struct ig_video_writer ig_video_writer;

typedef struct {
    int width, height;                        /* once turned upright */
    int rate_numerator, rate_denominator;     /* frames a second, on average */
    int64_t frame_count;                      /* an estimate, for progress; 0 if unknown */
    int aspect_numerator, aspect_denominator; /* a pixel's width to its height; 0 if unknown */
} ig_video_info;

/* NULL if the module loads. */
const char *ig_why_no_video(void);

/* Local files only: no URLs and no playlists. */
ingot_status ig_video_open(const char *path, int64_t max_pixels, ig_video_reader **reader,
                           ig_video_info *info, ingot_error *error);
/* The next frame, upright, and its time from the first. Sets `*ended` instead after the last one.
 * A truncated or damaged file gives its good frames and then an error. */
ingot_status ig_video_read(ig_video_reader *reader, ig_picture *frame, double *seconds, bool *ended,
                           ingot_error *error);
/* Accepts NULL. */
void ig_video_close(ig_video_reader *reader);

/* The extension (.mp4, .mov, .mkv or .avi) picks the container. Frames follow one another at the
 * rate in `info`, and are scaled to its size if they have another. An odd side gains one pixel. */
ingot_status ig_video_create(const char *path, const ig_video_info *info, ig_video_writer **writer,
                             ingot_error *error);
ingot_status ig_video_write(ig_video_writer *writer, const ig_picture *frame, ingot_error *error);
/* Frees the writer whatever happens. The file appears only now, and only on success. */
ingot_status ig_video_finish(ig_video_writer *writer, ingot_error *error);
/* Frees the writer and leaves no file. Accepts NULL. */
void ig_video_abandon(ig_video_writer *writer);

#endif
