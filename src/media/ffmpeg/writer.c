#include "media/ffmpeg/module.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *extension, *muxer;
} CONTAINERS[] = {
    {".mp4", "mp4"}, {".m4v", "mp4"}, {".mov", "mov"}, {".mkv", "matroska"}, {".avi", "avi"}};

/* The first that opens is used. Every build of FFmpeg has the last. */
static const struct {
    const char *name, *options;
} ENCODERS[] = {
    {"libx264", "preset=veryfast:crf=20"}, {"libopenh264", "qmax=24"}, {"mpeg4", "qmin=2:qmax=3"}};

struct ig_video_writer {
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* empty if there is no such file */
    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *encoder;
    AVPacket *packet;
    AVFrame *rgb, *yuv;
    struct SwsContext *converter;
    int64_t frames;
};

static ingot_status explain(const char *path, int cause, ingot_error *error)
{
    if (cause >= 0) return INGOT_OK;
    ingot_status status = cause == AVERROR(ENOMEM) ? INGOT_OUT_OF_MEMORY : INGOT_IO_ERROR;
    return IG_FAIL(error, status, "cannot write '%s': %s", path, av_err2str(cause));
}

/* Colour is stored at half the size. */
static int even(int side)
{
    return side + side % 2;
}

static const char *muxer_for(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < IG_COUNT(CONTAINERS); i++)
        if (strcasecmp(extension, CONTAINERS[i].extension) == 0) return CONTAINERS[i].muxer;
    return NULL;
}

static void configure(AVCodecContext *encoder, const ig_video_info *info)
{
    encoder->width = even(info->width);
    encoder->height = even(info->height);
    encoder->framerate = (AVRational){IG_FFMPEG_USUAL_RATE, 1};
    if (info->rate_numerator > 0 && info->rate_denominator > 0) /* MPEG-4 has 16 bits for it */
        av_reduce(&encoder->framerate.num, &encoder->framerate.den, info->rate_numerator,
                  info->rate_denominator, UINT16_MAX);
    encoder->time_base = av_inv_q(encoder->framerate);
    if (info->aspect_numerator > 0 && info->aspect_denominator > 0)
        av_reduce(&encoder->sample_aspect_ratio.num, &encoder->sample_aspect_ratio.den,
                  info->aspect_numerator, info->aspect_denominator, UINT8_MAX);
    encoder->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder->colorspace = AVCOL_SPC_SMPTE170M; /* what swscale makes */
    encoder->color_range = AVCOL_RANGE_MPEG;
    encoder->thread_count = 0; /* by the number of cores */
}

static bool try_encoder(ig_video_writer *writer, size_t index, const ig_video_info *info)
{
    const AVCodec *codec = avcodec_find_encoder_by_name(ENCODERS[index].name);
    if (!codec || !(writer->encoder = avcodec_alloc_context3(codec))) return false;
    configure(writer->encoder, info);
    if (writer->container->oformat->flags & AVFMT_GLOBALHEADER)
        writer->encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    AVDictionary *options = NULL;
    int cause = av_dict_parse_string(&options, ENCODERS[index].options, "=", ":", 0);
    if (cause >= 0) cause = avcodec_open2(writer->encoder, codec, &options);
    av_dict_free(&options);
    if (cause < 0) avcodec_free_context(&writer->encoder);
    return cause >= 0;
}

static int start_file(ig_video_writer *writer)
{
    struct stat info;
    if (stat(writer->path, &info) == 0 && !S_ISREG(info.st_mode))
        return AVERROR(S_ISDIR(info.st_mode) ? EISDIR : ESPIPE);
    int file = ig_file_open_temporary(writer->path, writer->temporary);
    if (file < 0) {
        writer->temporary[0] = '\0';
        return AVERROR(errno);
    }
    close(file);
    writer->stream = avformat_new_stream(writer->container, NULL);
    writer->packet = av_packet_alloc();
    writer->rgb = av_frame_alloc();
    writer->yuv = av_frame_alloc();
    if (!writer->stream || !writer->packet || !writer->rgb || !writer->yuv) return AVERROR(ENOMEM);
    writer->stream->time_base = writer->encoder->time_base;
    writer->stream->avg_frame_rate = writer->encoder->framerate;
    writer->stream->sample_aspect_ratio = writer->encoder->sample_aspect_ratio;
    int cause = avcodec_parameters_from_context(writer->stream->codecpar, writer->encoder);
    if (cause >= 0)
        cause = avio_open(&writer->container->pb, ig_ffmpeg_url_of(writer->temporary).text,
                          AVIO_FLAG_WRITE);
    return cause < 0 ? cause : avformat_write_header(writer->container, NULL);
}

static ingot_status start(ig_video_writer *writer, const char *path, const ig_video_info *info,
                          ingot_error *error)
{
    if (snprintf(writer->path, sizeof writer->path, "%s", path) >= (int)sizeof writer->path)
        return explain(path, AVERROR(ENAMETOOLONG), error);
    const char *muxer = muxer_for(path);
    if (!muxer)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "cannot write '%s': a video's name must end in .mp4, .mov, .mkv or .avi",
                       path);
    IG_TRY(explain(path, avformat_alloc_output_context2(&writer->container, NULL, muxer, NULL),
                   error));
    for (size_t i = 0; i < IG_COUNT(ENCODERS); i++)
        if (try_encoder(writer, i, info)) return explain(path, start_file(writer), error);
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "cannot write '%s': this FFmpeg has no H.264 or MPEG-4 encoder for %d x %d",
                   path, info->width, info->height);
}

ingot_status ig_ffmpeg_create(const char *path, const ig_video_info *info,
                              ig_video_writer **created, ingot_error *error)
{
    ig_video_writer *writer = calloc(1, sizeof *writer);
    if (!writer) return IG_NO_MEMORY(error);
    ingot_status status = start(writer, path, info, error);
    if (status == INGOT_OK)
        *created = writer;
    else
        ig_ffmpeg_abandon(writer);
    return status;
}

/* NULL ends the stream. */
static int encode(ig_video_writer *writer, const AVFrame *frame)
{
    int cause = avcodec_send_frame(writer->encoder, frame);
    while (cause >= 0) {
        cause = avcodec_receive_packet(writer->encoder, writer->packet);
        if (cause == AVERROR(EAGAIN) || cause == AVERROR_EOF) return 0;
        if (cause < 0) break;
        writer->packet->duration = 1; /* without it, players drop the last frame */
        av_packet_rescale_ts(writer->packet, writer->encoder->time_base, writer->stream->time_base);
        cause = av_interleaved_write_frame(writer->container, writer->packet);
    }
    return cause;
}

/* An odd side repeats its last pixels. */
static int copy_padded(AVFrame *rgb, const ig_picture *picture)
{
    int cause =
        ig_ffmpeg_reserve(rgb, AV_PIX_FMT_RGB24, even(picture->width), even(picture->height));
    size_t stride = ig_picture_stride(picture);
    for (int y = 0; cause >= 0 && y < rgb->height; y++) {
        uint8_t *row = rgb->data[0] + (size_t)y * rgb->linesize[0];
        memcpy(row, picture->pixels + FFMIN(y, picture->height - 1) * stride, stride);
        if (picture->width % 2) memcpy(row + stride, row + stride - 3, 3);
    }
    return cause;
}

static int convert(ig_video_writer *writer)
{
    AVFrame *rgb = writer->rgb, *yuv = writer->yuv;
    const AVCodecContext *encoder = writer->encoder;
    int cause = ig_ffmpeg_reserve(yuv, encoder->pix_fmt, encoder->width, encoder->height);
    if (cause < 0) return cause;
    writer->converter =
        sws_getCachedContext(writer->converter, rgb->width, rgb->height, rgb->format, yuv->width,
                             yuv->height, yuv->format, SWS_BILINEAR, NULL, NULL, NULL);
    if (!writer->converter) return AVERROR(ENOMEM);
    yuv->pts = writer->frames++;
    return sws_scale(writer->converter, (const uint8_t *const *)rgb->data, rgb->linesize, 0,
                     rgb->height, yuv->data, yuv->linesize);
}

ingot_status ig_ffmpeg_write(ig_video_writer *writer, const ig_picture *frame, ingot_error *error)
{
    int cause = copy_padded(writer->rgb, frame);
    if (cause >= 0) cause = convert(writer);
    if (cause >= 0) cause = encode(writer, writer->yuv);
    return explain(writer->path, cause, error);
}

static int complete_file(ig_video_writer *writer)
{
    int cause = encode(writer, NULL);
    if (cause >= 0) cause = av_write_trailer(writer->container);
    if (cause >= 0) cause = avio_closep(&writer->container->pb);
    if (cause < 0) return cause;
    if (rename(writer->temporary, writer->path) != 0) return AVERROR(errno);
    writer->temporary[0] = '\0';
    return 0;
}

ingot_status ig_ffmpeg_finish(ig_video_writer *writer, ingot_error *error)
{
    ingot_status status = writer->frames
                              ? explain(writer->path, complete_file(writer), error)
                              : IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                                        "cannot write '%s': there are no frames", writer->path);
    ig_ffmpeg_abandon(writer);
    return status;
}

void ig_ffmpeg_abandon(ig_video_writer *writer)
{
    sws_freeContext(writer->converter);
    av_frame_free(&writer->yuv);
    av_frame_free(&writer->rgb);
    av_packet_free(&writer->packet);
    avcodec_free_context(&writer->encoder);
    if (writer->container) avio_closep(&writer->container->pb);
    avformat_free_context(writer->container);
    if (writer->temporary[0]) unlink(writer->temporary);
    free(writer);
}
