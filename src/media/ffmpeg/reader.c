#include "media/ffmpeg/module.h"

#include "media/bytes.h"
#include "media/pixels.h"

#include <libavutil/opt.h>
#include <stdlib.h>
#include <string.h>

/* Containers that hold their own frames. Playlists and the like would open other files. */
static const char CONTAINERS[] =
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,ivf,mxf,yuv4mpegpipe,h264,hevc";

enum { MOST_FAILURES = 256 }; /* of a decoder that takes no more input */

typedef struct {
    int width, height, format, matrix, range;
} frame_coding;

struct ig_video_reader {
    char *path;
    int64_t max_pixels;
    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *decoded, *rgb;
    struct SwsContext *converter;
    frame_coding converter_input;
    ig_turn turn;
    AVRational rate;

    int64_t packets, frames, first_timestamp;
    double seconds; /* of the last frame given */
    bool met_key_frame, drained, damaged;
};

static ingot_status explain(int cause, ingot_error *error)
{
    if (cause == AVERROR(ENOMEM)) return IG_NO_MEMORY(error);
    if (cause == AVERROR_INVALIDDATA || cause == AVERROR_EOF || cause == AVERROR(EIO))
        return IG_FAIL(error, INGOT_INVALID_FILE, "the video is truncated or damaged");
    return IG_FAIL(error, INGOT_INVALID_FILE, "the video cannot be decoded: %s", av_err2str(cause));
}

static const int32_t *display_matrix(const AVStream *stream)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVPacketSideData *found =
        av_packet_side_data_get(stream->codecpar->coded_side_data,
                                stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return found ? (const int32_t *)found->data : NULL;
#else
    return (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* The matrix takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). */
static ig_turn turn_of(const AVStream *stream)
{
    const int32_t *m = display_matrix(stream);
    if (!m) return (ig_turn){0};
    if (llabs(m[1]) > llabs(m[0])) return (ig_turn){true, m[3] < 0, m[1] < 0};
    return (ig_turn){false, m[0] < 0, m[4] < 0};
}

static int open_container(ig_video_reader *reader)
{
    AVDictionary *options = NULL;
    int cause = av_dict_set(&options, "protocol_whitelist", "file", 0);
    if (cause >= 0) cause = av_dict_set(&options, "format_whitelist", CONTAINERS, 0);
    if (cause >= 0)
        cause = avformat_open_input(&reader->container, ig_ffmpeg_url_of(reader->path).text, NULL,
                                    &options);
    av_dict_free(&options);
    return cause;
}

/* Probing decodes frames, so sizes that the container declares are checked first. What it reads
 * is not read again, so its complaints count. */
static ingot_status probe(ig_video_reader *reader, ingot_error *error)
{
    AVFormatContext *container = reader->container;
    for (unsigned i = 0; i < container->nb_streams; i++) {
        const AVCodecParameters *coding = container->streams[i]->codecpar;
        if (coding->width > 0 && coding->height > 0 &&
            !(container->streams[i]->disposition & AV_DISPOSITION_ATTACHED_PIC))
            IG_TRY(ig_check_picture_size(coding->width, coding->height, reader->max_pixels, error));
    }
    container->opaque = &reader->damaged;
    int cause = avformat_find_stream_info(container, NULL);
    return cause < 0 ? explain(cause, error) : INGOT_OK;
}

static ingot_status pick_stream(ig_video_reader *reader, ingot_error *error)
{
    AVFormatContext *container = reader->container;
    int index = av_find_best_stream(container, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (index < 0 || container->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC)
        return IG_FAIL(error, INGOT_INVALID_FILE, "it holds no video stream");
    reader->stream = container->streams[index];
    reader->turn = turn_of(reader->stream);
    reader->rate = reader->stream->avg_frame_rate;
    if (reader->rate.num <= 0 || reader->rate.den <= 0) reader->rate = reader->stream->r_frame_rate;
    if (reader->rate.num <= 0 || reader->rate.den <= 0)
        reader->rate = (AVRational){IG_FFMPEG_USUAL_RATE, 1};
    return INGOT_OK;
}

static ingot_status open_decoder(ig_video_reader *reader, ingot_error *error)
{
    const AVCodecParameters *coding = reader->stream->codecpar;
    const AVCodec *codec = avcodec_find_decoder(coding->codec_id);
    if (!codec)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "this FFmpeg has no decoder for its codec (%s)",
                       avcodec_get_name(coding->codec_id));
    if (coding->width <= 0 || coding->height <= 0) return explain(AVERROR_INVALIDDATA, error);
    IG_TRY(ig_check_picture_size(coding->width, coding->height, reader->max_pixels, error));
    reader->decoder = avcodec_alloc_context3(codec);
    reader->packet = av_packet_alloc();
    reader->decoded = av_frame_alloc();
    reader->rgb = av_frame_alloc();
    if (!reader->decoder || !reader->packet || !reader->decoded || !reader->rgb)
        return IG_NO_MEMORY(error);
    int cause = avcodec_parameters_to_context(reader->decoder, coding);
    reader->decoder->thread_count = 0; /* by the number of cores */
    reader->decoder->pkt_timebase = reader->stream->time_base;
    /* With threads, the decoder does not mark the frames that it had to patch up. */
    reader->decoder->err_recognition |= AV_EF_EXPLODE;
    if (cause >= 0) cause = avcodec_open2(reader->decoder, codec, NULL);
    return cause < 0 ? explain(cause, error) : INGOT_OK;
}

static ig_video_info describe(const ig_video_reader *reader)
{
    const AVCodecParameters *coding = reader->stream->codecpar;
    AVRational aspect = av_guess_sample_aspect_ratio(reader->container, reader->stream, NULL);
    bool transposed = reader->turn.transposed;
    if (transposed && aspect.num) aspect = av_inv_q(aspect);
    int64_t count = reader->stream->nb_frames;
    if (count > avio_size(reader->container->pb))
        count = 0; /* written to a pipe */
    else if (count <= 0 && reader->container->duration > 0)
        count = av_rescale_q(reader->container->duration, AV_TIME_BASE_Q, av_inv_q(reader->rate));
    return (ig_video_info){.width = transposed ? coding->height : coding->width,
                           .height = transposed ? coding->width : coding->height,
                           .rate_numerator = reader->rate.num,
                           .rate_denominator = reader->rate.den,
                           .frame_count = count > 0 ? count : 0,
                           .aspect_numerator = aspect.num,
                           .aspect_denominator = aspect.den};
}

static ingot_status start(ig_video_reader *reader, ingot_error *error)
{
    int cause = open_container(reader);
    if (cause < 0) return explain(cause, error);
    IG_TRY(probe(reader, error));
    IG_TRY(pick_stream(reader, error));
    return open_decoder(reader, error);
}

ingot_status ig_ffmpeg_open(const char *path, int64_t max_pixels, ig_video_reader **opened,
                            ig_video_info *info, ingot_error *error)
{
    ig_video_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return IG_NO_MEMORY(error);
    reader->max_pixels = max_pixels;
    reader->path = strdup(path);
    ingot_status status = reader->path ? start(reader, error) : IG_NO_MEMORY(error);
    if (status != INGOT_OK) {
        ig_ffmpeg_close(reader);
        ig_error_prefix(error, "cannot read '%s'", path);
        return status;
    }
    *info = describe(reader);
    *opened = reader;
    return INGOT_OK;
}

static bool is_short_avi(AVFormatContext *container)
{
    uint8_t header[8];
    int64_t size = avio_size(container->pb), at = 0;
    while (at < size && avio_seek(container->pb, at, SEEK_SET) == at &&
           avio_read(container->pb, header, sizeof header) == sizeof header &&
           memcmp(header, "RIFF", 4) == 0) {
        uint64_t length = ig_little_endian(header + 4, 4);
        if (length == UINT32_MAX) break; /* written to a pipe */
        at += (int64_t)(sizeof header + length);
    }
    return at > size;
}

/* These demuxers take the end of the file for the end of the video, and skip damage in silence. */
static bool lacks_a_part(const ig_video_reader *reader)
{
    AVFormatContext *container = reader->container;
    if (strcmp(container->iformat->name, "avi") == 0)
        return reader->packets < avformat_index_get_entries_count(reader->stream) ||
               is_short_avi(container);
    int64_t packet_size;
    return av_opt_get_int(container, "ts_packetsize", AV_OPT_SEARCH_CHILDREN, &packet_size) >= 0 &&
           packet_size > 0 && avio_size(container->pb) % packet_size != 0;
}

/* A recording may start between key frames, and what comes before the first cannot be decoded. */
static void note_decoder_error(ig_video_reader *reader)
{
    if (reader->met_key_frame) reader->damaged = true;
}

/* Gives the decoder one packet, or the end of the stream. */
static int feed_decoder(ig_video_reader *reader)
{
    AVPacket *packet = reader->packet;
    int cause = av_read_frame(reader->container, packet);
    if (cause == AVERROR(ENOMEM)) return cause;
    if (cause < 0) {
        if (cause != AVERROR_EOF || lacks_a_part(reader)) reader->damaged = true;
        reader->drained = true;
        cause = avcodec_send_packet(reader->decoder, NULL);
    } else if (packet->stream_index == reader->stream->index) {
        reader->packets++;
        if (packet->flags & AV_PKT_FLAG_KEY) reader->met_key_frame = true;
        cause = packet->flags & AV_PKT_FLAG_CORRUPT ? AVERROR_INVALIDDATA
                                                    : avcodec_send_packet(reader->decoder, packet);
    } else if (packet->flags & AV_PKT_FLAG_CORRUPT) {
        cause = AVERROR_INVALIDDATA; /* the file may have been cut within its sound */
    }
    av_packet_unref(packet);
    if (cause < 0) note_decoder_error(reader);
    return cause == AVERROR(ENOMEM) ? cause : 0;
}

/* As a player does, it goes on past damage. Returns 0, AVERROR_EOF or AVERROR(ENOMEM). */
static int decode_frame(ig_video_reader *reader)
{
    const AVFrame *frame = reader->decoded;
    for (int failures = 0; failures < MOST_FAILURES;) {
        int cause = avcodec_receive_frame(reader->decoder, reader->decoded);
        if (cause == AVERROR_EOF || cause == AVERROR(ENOMEM)) return cause;
        if (cause == AVERROR(EAGAIN)) {
            if (reader->drained) break;
            if ((cause = feed_decoder(reader)) < 0) return cause;
            failures = 0;
        } else if (cause < 0 || frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT) {
            note_decoder_error(reader);
            failures++;
        } else {
            return 0;
        }
    }
    return AVERROR_EOF;
}

/* A stream that names no matrix is taken as BT.601, as FFmpeg and OpenCV take it. */
static bool prepare_converter(ig_video_reader *reader)
{
    const AVFrame *frame = reader->decoded;
    frame_coding coding = {frame->width, frame->height, frame->format, frame->colorspace,
                           frame->color_range};
    if (reader->converter && memcmp(&coding, &reader->converter_input, sizeof coding) == 0)
        return true;
    sws_freeContext(reader->converter);
    reader->converter_input = coding;
    reader->converter =
        sws_getContext(frame->width, frame->height, frame->format, frame->width, frame->height,
                       AV_PIX_FMT_RGB24, SWS_BILINEAR, NULL, NULL, NULL);
    if (!reader->converter) return false;
    int *from, *to, full, full_out, brightness, contrast, saturation;
    if (sws_getColorspaceDetails(reader->converter, &from, &full, &to, &full_out, &brightness,
                                 &contrast, &saturation) < 0)
        return true; /* the frames are RGB already */
    const int *matrix = sws_getCoefficients(frame->colorspace);
    sws_setColorspaceDetails(reader->converter, matrix,
                             full || frame->color_range == AVCOL_RANGE_JPEG, matrix, 1, brightness,
                             contrast, saturation);
    return true;
}

static ingot_status convert(ig_video_reader *reader, ig_picture *picture, ingot_error *error)
{
    const AVFrame *frame = reader->decoded;
    AVFrame *rgb = reader->rgb;
    IG_TRY(ig_picture_reserve(picture, frame->width, frame->height, reader->max_pixels, error));
    if (!prepare_converter(reader))
        return IG_FAIL(error, INGOT_UNSUPPORTED, "its frames cannot be converted to RGB");
    int cause = ig_ffmpeg_reserve(rgb, AV_PIX_FMT_RGB24, frame->width, frame->height);
    if (cause >= 0)
        cause = sws_scale(reader->converter, (const uint8_t *const *)frame->data, frame->linesize,
                          0, frame->height, rgb->data, rgb->linesize);
    if (cause < 0) return explain(cause, error);
    ig_picture_turn_size(picture, reader->turn);
    ig_picture_place_rows(picture, reader->turn, rgb->data[0], rgb->linesize[0], 0, rgb->height);
    return INGOT_OK;
}

static void advance_clock(ig_video_reader *reader)
{
    int64_t stamp = reader->decoded->best_effort_timestamp;
    if (reader->frames++ == 0)
        reader->first_timestamp = stamp;
    else if (stamp == AV_NOPTS_VALUE || reader->first_timestamp == AV_NOPTS_VALUE)
        reader->seconds += av_q2d(av_inv_q(reader->rate));
    else
        reader->seconds = ((double)stamp - (double)reader->first_timestamp) *
                          reader->stream->time_base.num / reader->stream->time_base.den;
}

static ingot_status next_frame(ig_video_reader *reader, ig_picture *picture, bool *ended,
                               ingot_error *error)
{
    int cause = decode_frame(reader);
    if (cause == 0) {
        advance_clock(reader);
        return convert(reader, picture, error);
    }
    if (cause != AVERROR_EOF) return explain(cause, error);
    if (reader->damaged || reader->frames == 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the video is truncated or damaged; %" PRId64 " frames could be read",
                       reader->frames);
    *ended = true;
    return INGOT_OK;
}

ingot_status ig_ffmpeg_read(ig_video_reader *reader, ig_picture *frame, double *seconds,
                            bool *ended, ingot_error *error)
{
    *ended = false;
    ingot_status status = next_frame(reader, frame, ended, error);
    *seconds = reader->seconds;
    if (status != INGOT_OK) ig_error_prefix(error, "cannot read '%s'", reader->path);
    return status;
}

void ig_ffmpeg_close(ig_video_reader *reader)
{
    sws_freeContext(reader->converter);
    av_frame_free(&reader->rgb);
    av_frame_free(&reader->decoded);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    avformat_close_input(&reader->container);
    free(reader->path);
    free(reader);
}
