/* The inside of ingot-video.so. It builds with FFmpeg 5.1 to 7. */
#ifndef IG_MEDIA_FFMPEG_MODULE_H
#define IG_MEDIA_FFMPEG_MODULE_H

#include "media/video.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
#include <limits.h>

__typeof__(ig_video_open) ig_ffmpeg_open;
__typeof__(ig_video_read) ig_ffmpeg_read;
__typeof__(ig_video_close) ig_ffmpeg_close;
__typeof__(ig_video_create) ig_ffmpeg_create;
__typeof__(ig_video_write) ig_ffmpeg_write;
__typeof__(ig_video_finish) ig_ffmpeg_finish;
__typeof__(ig_video_abandon) ig_ffmpeg_abandon;

enum { IG_FFMPEG_USUAL_RATE = 25 }; /* frames a second, for a stream that names none */

/* A name that FFmpeg takes as a local file whatever colons it holds. */
typedef struct {
    char text[sizeof "file:" + PATH_MAX];
} ig_ffmpeg_url;

ig_ffmpeg_url ig_ffmpeg_url_of(const char *path);

/* Gives `frame` a buffer of this format and size, with the padding that FFmpeg's vector code runs
 * into. Returns 0 or FFmpeg's error. */
int ig_ffmpeg_reserve(AVFrame *frame, enum AVPixelFormat format, int width, int height);

#endif
