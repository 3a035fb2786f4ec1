/* `ingot_replay TARGET FILE...` gives files to a target, with any compiler. */
#include "base/blob.h"
#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    fuzz_target target = fuzz_begin(argc > 1 ? argv[1] : NULL);
    for (int i = 2; i < argc; i++) {
        ig_blob *file;
        ingot_error error;
        if (ig_blob_map(argv[i], &file, &error) != INGOT_OK) {
            fprintf(stderr, "%s\n", error.message);
            return EXIT_FAILURE;
        }
        fprintf(stderr, "%s\n", argv[i]);
        target((ig_bytes){file->data, file->size});
        ig_blob_release(file);
    }
    return EXIT_SUCCESS;
}
