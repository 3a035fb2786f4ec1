#include "media/kind.h"

#include "base/blob.h"
#include "base/sizes.h"
#include "media/formats.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define ZLIB_CONST
#include <zlib.h>

enum { SAMPLE_SIZE = 1024, TRANSPORT_PACKET = 188 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
} sample;

typedef struct {
    size_t offset, size;
    const char *bytes;
    bool (*confirm)(sample file); /* for a signature that could also start a text; or NULL */
    ig_media_type type;
    ig_decoder *decode;
} signature;

static bool has_at(sample file, size_t offset, const char *bytes, size_t size)
{
    return offset + size <= file.size && memcmp(file.bytes + offset, bytes, size) == 0;
}

static bool is_binary(sample file)
{
    for (size_t i = 0; i < file.size; i++) {
        bool ends_dos_text = file.bytes[i] == 0x1A && i + 1 == file.size;
        if (file.bytes[i] < ' ' && !isspace(file.bytes[i]) && !ends_dos_text) return true;
    }
    return false;
}

static bool has_bmp_header(sample file)
{
    uint64_t size = file.size >= 18 ? ig_little_endian(file.bytes + 14, 4) : 0;
    return size == 12 || (size >= 40 && size <= 124);
}

static bool has_pnm_header(sample file)
{
    size_t at = 2;
    while (at < file.size && isspace(file.bytes[at])) at++;
    return at > 2 && at < file.size && (isdigit(file.bytes[at]) || file.bytes[at] == '#');
}

static bool repeats_sync_byte(sample file, size_t first, size_t step)
{
    for (size_t i = 1; i < 4; i++)
        if (!has_at(file, first + i * step, "G", 1)) return false;
    return is_binary(file);
}

static bool is_transport_stream(sample file)
{
    return repeats_sync_byte(file, 0, TRANSPORT_PACKET);
}

/* Camcorders put a time before each packet. */
static bool is_timed_transport_stream(sample file)
{
    return repeats_sync_byte(file, 4, TRANSPORT_PACKET + 4);
}

#define MAGIC(at, text) .offset = (at), .size = sizeof(text) - 1, .bytes = (text)
#define PICTURE(name, decoder) .type = {IG_MEDIA_PICTURE, name " picture"}, .decode = (decoder)
#define OTHER_PICTURE(name) .type = {IG_MEDIA_OTHER_PICTURE, name " picture"}
#define VIDEO(name) .type = {IG_MEDIA_VIDEO, name " video"}
#define VOLUME .type = {IG_MEDIA_VOLUME, "a NIfTI volume"}
#define OTHER(name) .type = {IG_MEDIA_OTHER, name}

/* The first that matches counts. */
static const signature SIGNATURES[] = {
    {MAGIC(0, "\xff\xd8\xff"), PICTURE("a JPEG", ig_jpeg_decode)},
    {MAGIC(0, "\x89PNG"), PICTURE("a PNG", ig_png_decode)},
    {MAGIC(8, "WEBP"), is_binary, PICTURE("a WebP", ig_webp_decode)},
    {MAGIC(0, "BM"), has_bmp_header, PICTURE("a BMP", ig_bmp_decode)},
    {MAGIC(0, "P2"), has_pnm_header, PICTURE("a PGM", ig_pnm_decode)},
    {MAGIC(0, "P3"), has_pnm_header, PICTURE("a PPM", ig_pnm_decode)},
    {MAGIC(0, "P5"), has_pnm_header, PICTURE("a PGM", ig_pnm_decode)},
    {MAGIC(0, "P6"), has_pnm_header, PICTURE("a PPM", ig_pnm_decode)},
    {MAGIC(0, "P1"), has_pnm_header, OTHER_PICTURE("a PBM")},
    {MAGIC(0, "P4"), has_pnm_header, OTHER_PICTURE("a PBM")},
    {MAGIC(0, "GIF8"), is_binary, OTHER_PICTURE("a GIF")},
    {MAGIC(0, "II*\0"), OTHER_PICTURE("a TIFF or camera raw")},
    {MAGIC(0, "MM\0*"), OTHER_PICTURE("a TIFF or camera raw")},
    {MAGIC(0, "II+\0"), OTHER_PICTURE("a TIFF")},
    {MAGIC(4, "ftypcrx"), OTHER_PICTURE("a camera raw")},
    {MAGIC(4, "ftyphe"), OTHER_PICTURE("a HEIC")},
    {MAGIC(4, "ftypmif1"), OTHER_PICTURE("a HEIF")},
    {MAGIC(4, "ftypavi"), OTHER_PICTURE("an AVIF")},
    {MAGIC(4, "jP  \r\n\x87"), OTHER_PICTURE("a JPEG 2000")},
    {MAGIC(4, "JXL \r\n\x87"), OTHER_PICTURE("a JPEG XL")},
    {MAGIC(0, "\xff\x0a"), OTHER_PICTURE("a JPEG XL")},
    {MAGIC(0, "8BPS\0"), OTHER_PICTURE("a Photoshop")},
    {MAGIC(0, "v/1\x01"), OTHER_PICTURE("an OpenEXR")},
    {MAGIC(128, "DICM"), is_binary, OTHER_PICTURE("a DICOM")},
    {MAGIC(344, "n+1\0"), VOLUME},
    {MAGIC(344, "ni1\0"), VOLUME},
    {MAGIC(4, "n+2\0"), VOLUME},
    {MAGIC(4, "ni2\0"), VOLUME},
    {MAGIC(4, "ftypM4A"), OTHER("a sound file")},
    {MAGIC(8, "WAVE"), is_binary, OTHER("a sound file")},
    {MAGIC(0, "ID3"), is_binary, OTHER("a sound file")},
    {MAGIC(4, "ftyp"), is_binary, VIDEO("an MP4 or QuickTime")},
    {MAGIC(4, "moov"), is_binary, VIDEO("a QuickTime")},
    {MAGIC(4, "mdat"), is_binary, VIDEO("a QuickTime")},
    {MAGIC(4, "wide"), is_binary, VIDEO("a QuickTime")},
    {MAGIC(0, "\x1a\x45\xdf\xa3"), VIDEO("a Matroska or WebM")},
    {MAGIC(8, "AVI "), is_binary, VIDEO("an AVI")},
    {MAGIC(0, "FLV\x01"), VIDEO("a Flash")},
    {MAGIC(0, "OggS\0"), VIDEO("an Ogg")},
    {MAGIC(0, "DKIF\0"), VIDEO("an IVF")},
    {MAGIC(0, "YUV4MPEG2"), VIDEO("a Y4M")},
    {MAGIC(0, "\x30\x26\xb2\x75"), VIDEO("a Windows Media")},
    {MAGIC(0, "\x06\x0e\x2b\x34"), VIDEO("an MXF")},
    {MAGIC(0, "\0\0\1\xba"), VIDEO("an MPEG")},
    {MAGIC(0, "\0\0\1\xb3"), VIDEO("an MPEG")},
    {MAGIC(0, "\0\0\0\1"), VIDEO("a bare H.264 or H.265")},
    {MAGIC(0, "G"), is_transport_stream, VIDEO("an MPEG-TS")},
    {MAGIC(4, "G"), is_timed_transport_stream, VIDEO("an MPEG-TS")},
    {MAGIC(0, "\x1f\x8b"), OTHER("a gzip file")},
    {MAGIC(0, "PK\3\4"), OTHER("a ZIP archive")},
    {MAGIC(0, "%PDF"), OTHER("a PDF document")},
    {MAGIC(0, "{\\rtf"), OTHER("an RTF document")},
    {MAGIC(0, "\x93NUMPY"), OTHER("a NumPy array")},
    {MAGIC(0, "INGOTENG"), OTHER("an Ingot engine")},
    {MAGIC(0, "\0\5\x16\7"), OTHER("a file of macOS attributes")},
    {MAGIC(0, "version https://git-lfs"), OTHER("a Git LFS pointer")},
    {MAGIC(0, "#EXTM3U"), OTHER("a playlist")},
    {MAGIC(0, "ffconcat "), OTHER("a playlist")},
    {MAGIC(0, "\xff\xfe"), .type = {IG_MEDIA_TEXT, "a text file"}},
    {MAGIC(0, "\xfe\xff"), .type = {IG_MEDIA_TEXT, "a text file"}},
};

static sample start_of(const void *bytes, size_t size)
{
    return (sample){bytes, size < SAMPLE_SIZE ? size : SAMPLE_SIZE};
}

static const signature *match(sample file)
{
    for (const signature *s = SIGNATURES; s < SIGNATURES + IG_COUNT(SIGNATURES); s++)
        if (has_at(file, s->offset, s->bytes, s->size) && (!s->confirm || s->confirm(file)))
            return s;
    return NULL;
}

static const signature *match_gzipped(const void *bytes, size_t size)
{
    uint8_t start[SAMPLE_SIZE];
    z_stream stream = {.next_in = bytes,
                       .avail_in = ig_min((int64_t)size, UINT32_MAX),
                       .next_out = start,
                       .avail_out = sizeof start};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return NULL;
    inflate(&stream, Z_SYNC_FLUSH);
    sample inner = {start, stream.total_out};
    inflateEnd(&stream);
    return match(inner);
}

static ig_media_type type_of_text(sample file)
{
    char text[SAMPLE_SIZE + 1] = {0};
    memcpy(text, file.bytes, file.size);
    if (strcasestr(text, "<!doctype html") || strcasestr(text, "<html"))
        return (ig_media_type){IG_MEDIA_OTHER, "a web page"};
    if (strstr(text, "<svg")) return (ig_media_type){IG_MEDIA_OTHER_PICTURE, "an SVG picture"};
    return (ig_media_type){IG_MEDIA_TEXT, "a text file"};
}

ig_decoder *ig_decoder_for(const void *bytes, size_t size)
{
    const signature *found = match(start_of(bytes, size));
    return found ? found->decode : NULL;
}

ig_media_type ig_media_type_of(const void *bytes, size_t size)
{
    if (size == 0) return (ig_media_type){IG_MEDIA_OTHER, "an empty file"};
    sample file = start_of(bytes, size);
    const signature *found = has_at(file, 0, "\x1f\x8b", 2) ? match_gzipped(bytes, size) : NULL;
    if (!found || found->type.kind != IG_MEDIA_VOLUME) found = match(file);
    if (found) return found->type;
    if (!is_binary(file)) return type_of_text(file);
    return (ig_media_type){IG_MEDIA_OTHER, "a binary file of an unknown format"};
}

ingot_status ig_media_type_of_file(const char *path, ig_media_type *type, ingot_error *error)
{
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    *type = ig_media_type_of(file->data, file->size);
    ig_blob_release(file);
    return INGOT_OK;
}

static const char *const EXTENSIONS[] = {
    [IG_MEDIA_TEXT] = ".txt .lst .list",
    [IG_MEDIA_PICTURE] = ".jpg .jpeg .jpe .jfif .mpo .png .webp .bmp .dib .ppm .pgm .pnm",
    [IG_MEDIA_OTHER_PICTURE] = ".gif .tif .tiff .heic .heif .avif .jxl .jp2 .dng .pbm .dcm",
    [IG_MEDIA_VIDEO] = (".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .flv .wmv .ogv "
                        ".3gp .y4m .mxf .h264 .h265"),
    [IG_MEDIA_VOLUME] = ".nii .nii.gz",
};

ig_media_kind ig_media_kind_of_name(const char *path)
{
    size_t length = strlen(path);
    for (ig_media_kind kind = IG_MEDIA_TEXT; kind < IG_COUNT(EXTENSIONS); kind++)
        for (const char *at = EXTENSIONS[kind]; *at; at += strspn(at, " ")) {
            size_t size = strcspn(at, " ");
            if (size <= length && strncasecmp(path + length - size, at, size) == 0) return kind;
            at += size;
        }
    return IG_MEDIA_OTHER;
}
