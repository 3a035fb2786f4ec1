/* The files of kernels/, which the build embeds. */
#ifndef IG_BACKEND_CUDA_SOURCES_H
#define IG_BACKEND_CUDA_SOURCES_H

extern const char ig_cuda_source_arguments[], ig_cuda_source_scalar[], ig_cuda_source_lanes[],
    ig_cuda_source_levels[], ig_cuda_source_product[], ig_cuda_source_tiles[],
    ig_cuda_source_hopper[], ig_cuda_source_map[], ig_cuda_source_reduce[],
    ig_cuda_source_conv_plain[], ig_cuda_source_conv_depthwise[], ig_cuda_source_conv_wgmma[],
    ig_cuda_source_matmul_plain[], ig_cuda_source_strided[], ig_cuda_source_ranking[],
    ig_cuda_source_masked_max[], ig_cuda_source_top_k[], ig_cuda_source_nms[],
    ig_cuda_source_frames[], ig_cuda_source_prefix[], ig_cuda_source_sort[],
    ig_cuda_source_scatter[], ig_cuda_source_gather[], ig_cuda_source_mma[],
    ig_cuda_source_conv_mma[], ig_cuda_source_wgmma[], ig_cuda_source_conv_halo[],
    ig_cuda_source_normalize[], ig_cuda_source_attention[], ig_cuda_source_sums[];

#endif
