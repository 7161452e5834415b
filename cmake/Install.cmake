# What `cmake --install` puts in place. The installed tree can be moved as a whole.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET mercer APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
set_property(TARGET mercer mercer_library PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mercer)
install(TARGETS mercer_library EXPORT mercer)
install(FILES include/mercer.h TYPE INCLUDE)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/mercer)
install(DIRECTORY docs examples jobs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/mercer)
install(PROGRAMS scripts/scaling.py scripts/scaling_plots.py
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/mercer/scripts)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mercer)
configure_file(cmake/mercerConfig.cmake.in package/mercerConfig.cmake @ONLY)
write_basic_package_version_file(package/mercerConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT mercer NAMESPACE mercer:: FILE mercerTargets.cmake DESTINATION ${package_folder})
install(FILES
  ${PROJECT_BINARY_DIR}/package/mercerConfig.cmake
  ${PROJECT_BINARY_DIR}/package/mercerConfigVersion.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/mercer.pc.in package/mercer.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/mercer.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Installs what src/cli/generate/NAME.c prints from the library's own tables.
function(mercer_generate name file destination)
  set(output ${PROJECT_BINARY_DIR}/package/${file})
  add_executable(mercer_print_${name} src/cli/generate/${name}.c src/cli/tables.c)
  target_link_libraries(mercer_print_${name} PRIVATE mercer::mercer)
  add_custom_command(OUTPUT ${output} DEPENDS mercer_print_${name} mercer_library VERBATIM
    COMMAND mercer_print_${name} > ${output}.tmp
    COMMAND ${CMAKE_COMMAND} -E rename ${output}.tmp ${output})
  add_custom_target(mercer_${name} DEPENDS ${output})
  add_dependencies(mercer mercer_${name})
  install(FILES ${output} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  mercer_generate(manual mercer.1 ${CMAKE_INSTALL_MANDIR}/man1)
  mercer_generate(completion mercer ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
