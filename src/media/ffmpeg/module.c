#include "media/ffmpeg/module.h"

#include "media/video_module.h"

/* Prints nothing. Demuxers tell of some damage only through their log, so an error from one whose
 * `opaque` is set raises the flag that it points to. */
static void take_log(void *source, int level, const char *format, va_list arguments)
{
    (void)format, (void)arguments;
    if (!source || (level & 0xFF) > AV_LOG_ERROR) return;
    if (*(const AVClass **)source != avformat_get_class()) return;
    bool *complained = ((AVFormatContext *)source)->opaque;
    if (complained) *complained = true;
}

const ig_video_calls *ingot_video_start(void)
{
    static const ig_video_calls CALLS = {.version = INGOT_VERSION,
                                         .open = ig_ffmpeg_open,
                                         .read = ig_ffmpeg_read,
                                         .close = ig_ffmpeg_close,
                                         .create = ig_ffmpeg_create,
                                         .write = ig_ffmpeg_write,
                                         .finish = ig_ffmpeg_finish,
                                         .abandon = ig_ffmpeg_abandon};
    av_log_set_callback(take_log);
    return &CALLS;
}

ig_ffmpeg_url ig_ffmpeg_url_of(const char *path)
{
    ig_ffmpeg_url url;
    snprintf(url.text, sizeof url.text, "file:%s", path);
    return url;
}

int ig_ffmpeg_reserve(AVFrame *frame, enum AVPixelFormat format, int width, int height)
{
    if (frame->data[0] && frame->width == width && frame->height == height)
        return av_frame_make_writable(frame);
    av_frame_unref(frame);
    frame->format = format;
    frame->width = width;
    frame->height = height;
    return av_frame_get_buffer(frame, 64);
}
