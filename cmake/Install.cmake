# The components are `programs`, `libraries` (the shared ones), `headers`, `development` and `manuals`.
# Nothing that is installed holds the prefix, so the tree may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(INGOT_PROGRAMS)
  install(TARGETS ingot_cli ingot_trtexec RUNTIME COMPONENT programs)
endif()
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
install(DIRECTORY include/ingot TYPE INCLUDE COMPONENT headers)

# Each program writes its own man page and completion, from its table of options.
set(generated ${PROJECT_BINARY_DIR}/installed)
function(ingot_install_manual target name)
  add_custom_command(OUTPUT ${generated}/${name}.1 ${generated}/${name}.bash
    COMMAND ${target} --manual > ${generated}/${name}.1
    COMMAND ${target} --completion > ${generated}/${name}.bash
    DEPENDS ${target})
  add_custom_target(${target}_manual ALL DEPENDS ${generated}/${name}.1)
  install(FILES ${generated}/${name}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT manuals)
  install(FILES ${generated}/${name}.bash RENAME ${name}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT manuals)
endfunction()
if(INGOT_PROGRAMS AND NOT CMAKE_CROSSCOMPILING)
  ingot_install_manual(ingot_cli ingot)
  ingot_install_manual(ingot_trtexec ingot-trtexec)
endif()
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot COMPONENT manuals)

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
