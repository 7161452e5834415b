# scripts/fuzz.sh has project() include this file, so that the whole library is instrumented.
add_compile_options(-O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

# An archive, so that each harness takes only the objects that it uses.
add_library(mercer_fuzzing STATIC ${CMAKE_CURRENT_LIST_DIR}/fuzz.c)
target_link_libraries(mercer_fuzzing PUBLIC mercer_objects)

file(GLOB harnesses CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/fuzz_*.c)
foreach(harness IN LISTS harnesses)
  get_filename_component(program ${harness} NAME_WE)
  add_executable(${program} ${harness})
  target_link_libraries(${program} PRIVATE mercer_fuzzing)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
endforeach()
