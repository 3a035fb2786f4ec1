/* NIfTI-1 and NIfTI-2 volumes in single files, gzipped or not. Errors name the path. */
#ifndef IG_MEDIA_NIFTI_H
#define IG_MEDIA_NIFTI_H

#include "base/error.h"

#define IG_DEFAULT_MAX_VOXELS 1073741824

typedef struct {
    int64_t size[3];   /* in file order: size[0] varies fastest, so a tensor is [C, 2, 1, 0] */
    int64_t channels;  /* the fourth or fifth dimension; 1 if there is none */
    float *voxels;     /* channel after channel, with scl_slope and scl_inter applied */
    double spacing[3]; /* pixdim */

    /* The source's header, from which a label volume takes its geometry. */
    uint8_t header[540];
    int version;
    bool swapped;
} ig_volume;

/* `max_voxels` counts every channel. Voxels that are not finite are read as 0. */
ingot_status ig_nifti_read(const char *path, int64_t max_voxels, ig_volume *volume,
                           ingot_error *error);
void ig_volume_free(ig_volume *volume);

/* One byte for each voxel of a channel of `source`, whose `voxels` are not used. Gzipped if the
 * path ends in ".gz". The file appears whole or not at all. */
ingot_status ig_nifti_write_labels(const char *path, const ig_volume *source, const uint8_t *labels,
                                   ingot_error *error);

#endif
