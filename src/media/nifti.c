#include "media/nifti.h"

#include "base/dtype.h"
#include "base/file.h"
#include "base/sizes.h"
#include "base/text.h"
#include "media/kind.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    CHUNK = 1 << 16,
    EXTENSION_FLAG = 4, /* bytes between the header and the earliest voxel */
    BEST_GZIP_RATIO = 1032,
    UINT8_CODE = 2,
    LABEL_INTENT = 1002
};

typedef struct {
    size_t offset;
    ingot_dtype dtype;
} field;

typedef struct {
    size_t offset, size;
} span;

typedef struct {
    int32_t size;
    field dim, datatype, bitpix, pixdim, vox_offset, scl_slope, scl_inter, intent_code;
    span magic, units, transforms; /* the last is the qform and the sform */
} layout;

static const layout LAYOUTS[] = {
    [1] = {.size = 348,
           .dim = {40, INGOT_INT16},
           .datatype = {70, INGOT_INT16},
           .bitpix = {72, INGOT_INT16},
           .pixdim = {76, INGOT_FLOAT32},
           .vox_offset = {108, INGOT_FLOAT32},
           .scl_slope = {112, INGOT_FLOAT32},
           .scl_inter = {116, INGOT_FLOAT32},
           .intent_code = {68, INGOT_INT16},
           .magic = {344, 4},
           .units = {123, 1},
           .transforms = {252, 76}},
    [2] = {.size = 540,
           .dim = {16, INGOT_INT64},
           .datatype = {12, INGOT_INT16},
           .bitpix = {14, INGOT_INT16},
           .pixdim = {104, INGOT_FLOAT64},
           .vox_offset = {168, INGOT_INT64},
           .scl_slope = {176, INGOT_FLOAT64},
           .scl_inter = {184, INGOT_FLOAT64},
           .intent_code = {504, INGOT_INT32},
           .magic = {4, 8},
           .units = {500, 4},
           .transforms = {344, 152}},
};

static const field SIZEOF_HDR = {0, INGOT_INT32};

static const struct {
    int code;
    ingot_dtype dtype;
} DATA_TYPES[] = {{UINT8_CODE, INGOT_UINT8}, {4, INGOT_INT16},    {8, INGOT_INT32},
                  {16, INGOT_FLOAT32},       {64, INGOT_FLOAT64}, {256, INGOT_INT8},
                  {512, INGOT_UINT16},       {768, INGOT_UINT32}, {1024, INGOT_INT64},
                  {1280, INGOT_UINT64}};

static void reverse(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
}

static double get(const ig_volume *volume, field at, size_t index)
{
    uint8_t bytes[8];
    size_t size = ingot_dtype_size(at.dtype);
    memcpy(bytes, volume->header + at.offset + index * size, size);
    if (volume->swapped) reverse(bytes, size);
    return ig_get_real(bytes, at.dtype, 0);
}

static void set(ig_volume *volume, field at, size_t index, double value)
{
    size_t size = ingot_dtype_size(at.dtype);
    uint8_t *bytes = volume->header + at.offset + index * size;
    ig_set_real(bytes, at.dtype, 0, value);
    if (volume->swapped) reverse(bytes, size);
}

#define DAMAGED(error, ...) IG_FAIL(error, INGOT_INVALID_FILE, "the NIfTI file is " __VA_ARGS__)

static ingot_status explain_short_read(gzFile file, ingot_error *error)
{
    int cause;
    gzerror(file, &cause);
    if (cause == Z_ERRNO) return IG_FAIL(error, INGOT_IO_ERROR, "%s", strerror(errno));
    if (cause == Z_MEM_ERROR) return IG_NO_MEMORY(error);
    if (cause == Z_DATA_ERROR) return DAMAGED(error, "damaged: its gzip data is corrupt");
    return DAMAGED(error, "truncated");
}

static ingot_status read_bytes(gzFile file, void *to, size_t size, ingot_error *error)
{
    return gzread(file, to, size) == (int)size ? INGOT_OK : explain_short_read(file, error);
}

static ingot_status read_header(gzFile file, ig_volume *volume, ingot_error *error)
{
    size_t start = LAYOUTS[1].size;
    IG_TRY(read_bytes(file, volume->header, start, error));
    for (int attempt = 0; attempt < 4; attempt++) {
        volume->version = 1 + attempt / 2;
        volume->swapped = attempt % 2;
        const layout *fields = &LAYOUTS[volume->version];
        if (get(volume, SIZEOF_HDR, 0) != fields->size) continue;
        if (volume->header[fields->magic.offset + 1] == 'i')
            return IG_FAIL(error, INGOT_UNSUPPORTED,
                           "it is the header of a .hdr and .img pair; convert them to one .nii");
        return read_bytes(file, volume->header + start, fields->size - start, error);
    }
    return DAMAGED(error, "damaged: its header's size is neither 348 nor 540");
}

static ingot_status read_shape(ig_volume *volume, int64_t max_voxels, ingot_error *error)
{
    const layout *fields = &LAYOUTS[volume->version];
    double rank = get(volume, fields->dim, 0), dims[7], count = 1;
    if (rank < 1 || rank > 7) return DAMAGED(error, "damaged: it has %.0f dimensions", rank);
    for (int i = 0; i < 7; i++) {
        dims[i] = i < rank ? get(volume, fields->dim, i + 1) : 1;
        if (dims[i] < 1) return DAMAGED(error, "damaged: dimension %d is %.0f", i + 1, dims[i]);
        count *= dims[i];
    }
    if (count > (double)ig_min(max_voxels, INT64_MAX / 16))
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the volume is oversized: %.0f voxels are over the limit of %" PRId64, count,
                       max_voxels);
    double channels = fmax(dims[3], dims[4]);
    if (channels != dims[3] * dims[4] * dims[5] * dims[6])
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "it has more than one dimension beyond the three of space");
    volume->channels = (int64_t)channels;
    for (int i = 0; i < 3; i++) {
        volume->size[i] = (int64_t)dims[i];
        volume->spacing[i] = get(volume, fields->pixdim, i + 1);
    }
    return INGOT_OK;
}

static ingot_status find_data_type(const ig_volume *volume, ingot_dtype *dtype, ingot_error *error)
{
    int code = (int)get(volume, LAYOUTS[volume->version].datatype, 0);
    for (size_t i = 0; i < IG_COUNT(DATA_TYPES); i++)
        if (DATA_TYPES[i].code == code) {
            *dtype = DATA_TYPES[i].dtype;
            return INGOT_OK;
        }
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "its datatype is %d; Ingot reads integers and 32- or 64-bit floats, not colours "
                   "or complex numbers",
                   code);
}

static size_t voxels_in_channel(const ig_volume *volume)
{
    return (size_t)(volume->size[0] * volume->size[1] * volume->size[2]);
}

/* Also checks that the file could hold `data_size` bytes, before they are allocated. */
static ingot_status seek_voxels(gzFile file, size_t file_size, const ig_volume *volume,
                                size_t data_size, ingot_error *error)
{
    const layout *fields = &LAYOUTS[volume->version];
    double offset = get(volume, fields->vox_offset, 0);
    if (offset == 0) offset = fields->size + EXTENSION_FLAG; /* as some old programs write */
    if (!(offset >= fields->size))
        return DAMAGED(error, "damaged: its voxels start within its header");
    if (offset + (double)data_size > (double)file_size * (gzdirect(file) ? 1 : BEST_GZIP_RATIO))
        return DAMAGED(error, "truncated");
    return gzseek(file, (z_off_t)offset, SEEK_SET) < 0 ? explain_short_read(file, error) : INGOT_OK;
}

static ingot_status read_voxels(gzFile file, ingot_dtype dtype, size_t count, ig_volume *volume,
                                ingot_error *error)
{
    const layout *fields = &LAYOUTS[volume->version];
    double slope = get(volume, fields->scl_slope, 0), intercept = get(volume, fields->scl_inter, 0);
    if (slope == 0 || !isfinite(slope)) slope = 1, intercept = 0;
    if (!isfinite(intercept)) intercept = 0;
    uint8_t chunk[CHUNK];
    size_t size = ingot_dtype_size(dtype);
    for (size_t done = 0; done < count;) {
        int64_t now = ig_min((int64_t)(count - done), (int64_t)(CHUNK / size));
        IG_TRY(read_bytes(file, chunk, now * size, error));
        for (int64_t i = 0; i < now; i++) {
            if (volume->swapped) reverse(chunk + i * size, size);
            double value = ig_get_real(chunk, dtype, i) * slope + intercept;
            volume->voxels[done++] = fabs(value) <= FLT_MAX ? (float)value : 0;
        }
    }
    /* gzip's checksum is tested only at the end of the file. */
    while (gzread(file, chunk, CHUNK) > 0) continue;
    int cause;
    gzerror(file, &cause);
    return cause == Z_OK ? INGOT_OK : explain_short_read(file, error);
}

static ingot_status read_volume(gzFile file, size_t file_size, int64_t max_voxels,
                                ig_volume *volume, ingot_error *error)
{
    ingot_dtype dtype;
    gzbuffer(file, CHUNK);
    IG_TRY(read_header(file, volume, error));
    IG_TRY(read_shape(volume, max_voxels, error));
    IG_TRY(find_data_type(volume, &dtype, error));
    size_t count = voxels_in_channel(volume) * volume->channels;
    IG_TRY(seek_voxels(file, file_size, volume, count * ingot_dtype_size(dtype), error));
    if (!(volume->voxels = malloc(count * sizeof *volume->voxels))) return IG_NO_MEMORY(error);
    return read_voxels(file, dtype, count, volume, error);
}

static ingot_status open_and_read(const char *path, int64_t max_voxels, ig_volume *volume,
                                  ingot_error *error)
{
    struct stat info;
    gzFile file = stat(path, &info) == 0 ? gzopen(path, "rbe") : NULL;
    if (!file) return IG_FAIL(error, INGOT_IO_ERROR, "%s", strerror(errno));
    ingot_status status = read_volume(file, (size_t)info.st_size, max_voxels, volume, error);
    gzclose(file);
    return status;
}

ingot_status ig_nifti_read(const char *path, int64_t max_voxels, ig_volume *volume,
                           ingot_error *error)
{
    *volume = (ig_volume){0};
    ig_media_type type;
    IG_TRY(ig_media_type_of_file(path, &type, error));
    ingot_status status =
        type.kind == IG_MEDIA_VOLUME
            ? open_and_read(path, max_voxels, volume, error)
            : IG_FAIL(error, INGOT_INVALID_FILE, "not a NIfTI volume: it is %s", type.description);
    if (status == INGOT_OK) return INGOT_OK;
    ig_volume_free(volume);
    ig_error_prefix(error, "cannot read '%s'", path);
    return status;
}

void ig_volume_free(ig_volume *volume)
{
    free(volume->voxels);
    *volume = (ig_volume){0};
}

/* In the source's version and byte order, so that its geometry is kept to the bit. */
static ig_volume label_header(const ig_volume *source)
{
    const layout *fields = &LAYOUTS[source->version];
    ig_volume out = {.swapped = source->swapped};
    span pixdim = {fields->pixdim.offset, 8 * ingot_dtype_size(fields->pixdim.dtype)};
    const span kept[] = {fields->magic, fields->units, fields->transforms, pixdim};
    for (size_t i = 0; i < IG_COUNT(kept); i++)
        memcpy(out.header + kept[i].offset, source->header + kept[i].offset, kept[i].size);
    set(&out, SIZEOF_HDR, 0, fields->size);
    set(&out, fields->dim, 0, fmin(get(source, fields->dim, 0), 3));
    for (int i = 0; i < 7; i++) set(&out, fields->dim, i + 1, i < 3 ? (double)source->size[i] : 1);
    set(&out, fields->datatype, 0, UINT8_CODE);
    set(&out, fields->bitpix, 0, 8);
    set(&out, fields->vox_offset, 0, fields->size + EXTENSION_FLAG);
    set(&out, fields->scl_slope, 0, 1);
    set(&out, fields->intent_code, 0, LABEL_INTENT);
    return out;
}

static void deflate_all(z_stream *stream, int flush, ig_text *out)
{
    uint8_t chunk[CHUNK];
    do {
        stream->next_out = chunk;
        stream->avail_out = CHUNK;
        deflate(stream, flush);
        ig_text_append(out, chunk, CHUNK - stream->avail_out);
    } while (stream->avail_out == 0);
}

static bool gzip(const ig_bytes *pieces, size_t count, ig_text *out)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY))
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t done = 0; done < pieces[i].size; done += INT32_MAX) {
            stream.next_in = (const uint8_t *)pieces[i].data + done;
            stream.avail_in = ig_min((int64_t)(pieces[i].size - done), INT32_MAX);
            deflate_all(&stream, Z_NO_FLUSH, out);
        }
    deflate_all(&stream, Z_FINISH, out);
    deflateEnd(&stream);
    return !out->failed;
}

ingot_status ig_nifti_write_labels(const char *path, const ig_volume *source, const uint8_t *labels,
                                   ingot_error *error)
{
    static const uint8_t NO_EXTENSIONS[EXTENSION_FLAG];
    ig_volume out = label_header(source);
    const ig_bytes pieces[] = {{out.header, LAYOUTS[source->version].size},
                               {NO_EXTENSIONS, sizeof NO_EXTENSIONS},
                               {labels, voxels_in_channel(source)}};
    const char *extension = strrchr(path, '.');
    if (!extension || strcasecmp(extension, ".gz") != 0)
        return ig_file_write(path, pieces, IG_COUNT(pieces), false, error);
    ig_text packed = {0};
    ingot_status status =
        gzip(pieces, IG_COUNT(pieces), &packed)
            ? ig_file_write(path, &(ig_bytes){packed.data, packed.size}, 1, false, error)
            : IG_FAIL(error, INGOT_OUT_OF_MEMORY, "cannot write '%s': out of memory", path);
    ig_text_free(&packed);
    return status;
}
