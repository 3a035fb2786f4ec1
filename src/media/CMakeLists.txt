# For the command line alone, so not an ingot_layer: the libraries never link with it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ingot_media STATIC ${sources})
target_link_libraries(ingot_media PUBLIC ingot_base ${CMAKE_DL_LIBS})
ingot_link_system(ingot_media jpeg jpeglib.h libjpeg-dev)
ingot_link_system(ingot_media png png.h libpng-dev)
ingot_link_system(ingot_media webp webp/decode.h libwebp-dev)
ingot_link_system(ingot_media z zlib.h zlib1g-dev)
find_path(freetype_INCLUDE ft2build.h PATH_SUFFIXES freetype2)
ingot_link_system(ingot_media freetype ft2build.h libfreetype-dev)

option(INGOT_FFMPEG "Read and write video, where FFmpeg's libraries are found" ON)
if(INGOT_FFMPEG)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(FFMPEG QUIET IMPORTED_TARGET libavformat>=59 libavcodec libswscale libavutil)
  endif()
endif()

if(INGOT_FFMPEG AND FFMPEG_FOUND)
  file(GLOB module_sources CONFIGURE_DEPENDS ffmpeg/*.c)
  add_library(ingot_video MODULE ${module_sources} pixels.c)
  target_link_libraries(ingot_video PRIVATE ingot_base PkgConfig::FFMPEG)
  set_target_properties(ingot_video PROPERTIES
    PREFIX ""
    OUTPUT_NAME ingot-video
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(ingot_media ingot_video)
else()
  file(REMOVE ${PROJECT_BINARY_DIR}/ingot-video.so)
  if(INGOT_FFMPEG)
    message(WARNING "Building without video: run `make setup`, or install FFmpeg 5.1 or later "
                    "with its headers. -DINGOT_FFMPEG=OFF silences this.")
  endif()
endif()
