# The components are `programs`, `libraries` (the shared ones) and `development`. Nothing that is
# installed holds the prefix, so the tree may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS ingot_cli RUNTIME COMPONENT programs)
if(TARGET ingot_video)
  # The programs look for it beside themselves, and in ../lib/ingot.
  install(TARGETS ingot_video LIBRARY DESTINATION lib/ingot COMPONENT programs)
endif()

set_target_properties(ingot_shared PROPERTIES EXPORT_NAME ingot)
set_target_properties(ingot_static PROPERTIES EXPORT_NAME ingot_static)
set_target_properties(ingot_vision_shared PROPERTIES EXPORT_NAME vision INSTALL_RPATH $ORIGIN)
set_target_properties(ingot_vision_static PROPERTIES EXPORT_NAME vision_static)
install(TARGETS ingot_shared ingot_static ingot_vision_shared ingot_vision_static
  EXPORT IngotTargets
  LIBRARY COMPONENT libraries NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ingot TYPE INCLUDE COMPONENT development)

set(generated ${PROJECT_BINARY_DIR}/installed)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(EXPORT IngotTargets NAMESPACE Ingot:: FILE IngotConfig.cmake
  DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(${generated}/IngotConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/IngotConfigVersion.cmake DESTINATION ${package_folder} COMPONENT development)

file(RELATIVE_PATH headers_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name ingot ingot-vision)
  configure_file(cmake/${name}.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endforeach()
