# The Python package, which holds its own copy of the library.

set(python_package ${PROJECT_BINARY_DIR}/python/mercer)
add_library(mercer_python MODULE)
target_link_libraries(mercer_python PRIVATE mercer_objects)
set_target_properties(mercer_python PROPERTIES
  OUTPUT_NAME mercer LIBRARY_OUTPUT_DIRECTORY ${python_package} INSTALL_RPATH_USE_LINK_PATH ON)

# A wheel cannot know the way from its scripts to its package, so this command needs no library.
# It is linked with the tests too, which shows a name that both define.
if(SKBUILD OR MERCER_BUILD_TESTS)
  add_executable(mercer_python_command ${command_sources})
  target_link_libraries(mercer_python_command PRIVATE mercer_objects Threads::Threads)
  set_target_properties(mercer_python_command PROPERTIES
    OUTPUT_NAME mercer RUNTIME_OUTPUT_DIRECTORY scripts INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(SKBUILD)
  install(TARGETS mercer_python DESTINATION mercer COMPONENT python)
  install(TARGETS mercer_python_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  # With these links, PYTHONPATH=build/python imports the package as it stands in the checkout.
  file(MAKE_DIRECTORY ${python_package})
  file(GLOB python_sources CONFIGURE_DEPENDS python/mercer/*.py)
  foreach(source IN LISTS python_sources)
    get_filename_component(name ${source} NAME)
    file(CREATE_LINK ${source} ${python_package}/${name} SYMBOLIC)
  endforeach()
endif()
