# A user's project. It takes mercer from MERCER_GIT_URL if that is set, or else as installed.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

if(MERCER_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mercer GIT_REPOSITORY ${MERCER_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(mercer)
else()
  find_package(mercer 1.0 REQUIRED)
endif()

add_executable(ridge ridge.c)
target_link_libraries(ridge PRIVATE mercer::mercer m)
