# Tests are found by name, and labelled by their first folder (ctest -L solve). Most folders mirror
# those of src/, and docs/contributing.md describes the others.
#   test_*.c    cmocka programs, run on 1 to 4 ranks
#   test_*.py   pytest files, most of which drive the command
# test_slurm.py and test_hosts.py run inside the script of their name, labelled `cluster`.

if(NOT MERCER_CMOCKA_FOUND)
  message(FATAL_ERROR "The tests need cmocka; install it, or pass -DMERCER_BUILD_TESTS=OFF")
endif()

set(launch ${CMAKE_CURRENT_SOURCE_DIR}/support/launch.sh)
set(environment MERCER_MPIEXEC=${MPIEXEC_EXECUTABLE} MERCER_BINARY=$<TARGET_FILE:mercer>)

# ASan must be the first library loaded, so it goes without.
add_library(mercer_yield MODULE support/preload/yield.c)
target_link_libraries(mercer_yield PRIVATE ${CMAKE_DL_LIBS})
if(MPI_C_LIB_NAMES MATCHES mpich AND NOT MERCER_SANITIZE)
  list(APPEND environment LD_PRELOAD=$<TARGET_FILE:mercer_yield>)
endif()

add_library(mercer_unknown_processor MODULE support/preload/unknown_processor.c)
if(NOT MERCER_SANITIZE)
  list(APPEND environment MERCER_UNKNOWN_PROCESSOR=$<TARGET_FILE:mercer_unknown_processor>)
endif()

# The test cluster's default plugin is PMIx, which Debian's MPICH does not speak.
if(MPI_C_LIB_NAMES MATCHES mpich)
  list(APPEND environment MERCER_SLURM_MPI=pmi2)
endif()

add_subdirectory(device/mock)

# These also get the label `extended`. scripts/test.sh leaves them out unless asked; CI runs them.
set(extended_files advice cell_values dry_run gp_defaults gpu_commands gp_mixed gp_neighbors_pooling gp_peaks
  gp_tuning learner_defaults memory mixed_models_page option_mixes packages plan_against_run
  precomputed ridge_selection solver_options whole_files)
list(JOIN extended_files "|" extended_files)
set(extended "^(cluster.*|[a-z]+[.][a-z_]+[.][23]|[a-z]+[.](${extended_files}))$")

# These programs have nothing to share among ranks.
set(one_rank "^(io[.].*|plot[.].*|cli[.].*|api[.](alone|temporaries)|linalg[.]products|select[.]pilot_held_out)$")

function(mercer_add_test folder name seconds)
  set(labels ${folder})
  if("${folder}.${name}" MATCHES "${extended}")
    list(APPEND labels extended)
  endif()
  if(folder STREQUAL "device" AND name MATCHES "[.]")
    set(mock ${CMAKE_CURRENT_BINARY_DIR}/device/mock)
    list(APPEND environment LD_LIBRARY_PATH=${mock}:$ENV{LD_LIBRARY_PATH} MOCK_CUDA_CACHE=${mock}/cache)
  endif()
  add_test(NAME ${folder}.${name} COMMAND ${ARGN})
  set_tests_properties(${folder}.${name} PROPERTIES
    LABELS "${labels}" TIMEOUT ${seconds} ENVIRONMENT "${environment}")
endfunction()

# An archive, so that each program takes only the objects that it uses.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(mercer_testing STATIC ${support_sources} ../src/cli/meter.c)
target_include_directories(mercer_testing PUBLIC .)
target_link_libraries(mercer_testing PUBLIC mercer_objects PkgConfig::MERCER_CMOCKA)

if(MERCER_SANITIZE)
  target_sources(mercer PRIVATE support/leak_check.c)
  target_sources(example_ridge PRIVATE support/leak_check.c)
endif()

# Sets `folder` and `name`, for a path such as methods/gp/test_gp.py.
macro(mercer_name_test path)
  string(REGEX REPLACE "/.*" "" folder ${path})
  string(REGEX REPLACE "^.*/test_(.*)[.].*$" "\\1" name ${path})
endmacro()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source IN LISTS sources)
  mercer_name_test(${source})
  set(program test_${folder}_${name})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE mercer_testing)
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  set(rank_counts 1 2 3 4)
  if("${folder}.${name}" MATCHES "${one_rank}")
    set(rank_counts 1)
  endif()
  foreach(ranks IN LISTS rank_counts)
    mercer_add_test(${folder} ${name}.${ranks} 180 ${launch} ${ranks} $<TARGET_FILE:${program}>)
  endforeach()
endforeach()

if(TARGET example_ridge)
  mercer_add_test(api example 180 ${launch} 3 $<TARGET_FILE:example_ridge>)
endif()
if(TARGET example_own_loss)
  if(MERCER_SANITIZE)
    target_sources(example_own_loss PRIVATE support/leak_check.c)
  endif()
  # Both the exit status and the output count; PASS_REGULAR_EXPRESSION would ignore the first.
  mercer_add_test(api own_loss_example 180
    sh -c [[out=$("$@") && echo "$out" && echo "$out" | grep -qF "rate 54.33, truly 54.36"]] sh
    ${launch} 2 $<TARGET_FILE:example_own_loss>)
endif()

# A release's program runs on today's shared library, built with its own header and with today's.
file(GLOB release_programs CONFIGURE_DEPENDS release/*/program.c)
foreach(source IN LISTS release_programs)
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(version ${folder} NAME)
  foreach(header frozen current)
    set(program release_${version}_${header})
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE mercer::mercer m)
    if(MERCER_SANITIZE)
      target_sources(${program} PRIVATE support/leak_check.c)
    endif()
    foreach(ranks 1 3)
      mercer_add_test(release ${version}.${header}_header.${ranks} 180
        ${launch} ${ranks} $<TARGET_FILE:${program}> ${program}.${ranks}.h5)
    endforeach()
  endforeach()
  target_include_directories(release_${version}_frozen BEFORE PRIVATE ${folder}/include)
endforeach()

# The fuzzers are built elsewhere; this gives the linters their flags.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
add_library(mercer_fuzz_objects OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(mercer_fuzz_objects PRIVATE mercer_testing)

# The first Python that has the reference libraries; a version manager's often has none.
set(MERCER_TEST_PYTHON "" CACHE FILEPATH "A Python with pytest and the reference libraries")
set(modules "numpy scipy sklearn pandas h5py mpi4py pytest")
foreach(candidate /usr/bin/python3 python3)
  if(NOT MERCER_TEST_PYTHON)
    execute_process(RESULT_VARIABLE lacking OUTPUT_QUIET ERROR_QUIET COMMAND ${candidate} -c
      "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, '${modules}'.split())))")
    if(lacking EQUAL 0)
      set_property(CACHE MERCER_TEST_PYTHON PROPERTY VALUE ${candidate})
    endif()
  endif()
endforeach()
if(NOT MERCER_TEST_PYTHON)
  message(STATUS "No Python has all of ${modules}: the command's tests will fail")
  set(MERCER_TEST_PYTHON python3)
endif()

# Python tests work outside the checkout, and leave nothing in it.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
# Python cannot load a library that needs ASan, and Debian's mpi4py is Open MPI's.
if(MERCER_SANITIZE OR NOT TARGET mercer_python)
  list(FILTER scripts EXCLUDE REGEX "^python/")
elseif(MPI_C_LIB_NAMES MATCHES mpich)
  list(REMOVE_ITEM scripts python/test_ranks.py)
endif()
foreach(script IN LISTS scripts)
  mercer_name_test(${script})
  set(pytest ${MERCER_TEST_PYTHON} -B -m pytest -q -ra -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  if(name MATCHES "^(slurm|hosts)$")
    mercer_add_test(cluster ${name} 600 ${PROJECT_SOURCE_DIR}/scripts/${name}.sh ${pytest})
    set_tests_properties(cluster.${name} PROPERTIES SKIP_RETURN_CODE 77)
  else()
    mercer_add_test(${folder} ${name} 600 ${pytest})
    # These start first, so that the short programs fill the cores at the end.
    set_tests_properties(${folder}.${name} PROPERTIES COST 1)
  endif()
endforeach()
