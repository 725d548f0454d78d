cmake_minimum_required(VERSION 3.25)
project(tessera VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A moving, garbage-collected heap for Linux")

option(TESSERA_BUILD_TOOLS "Build the tessera command and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TESSERA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TESSERA_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(TESSERA_DLOPEN "Leave jemalloc out of the static library, so that a plugin can hold it" OFF)
set(TESSERA_CHECKED "" CACHE STRING
    "Name misuse of the API in everything that links tessera: ON, OFF, or empty for Debug alone")
option(TESSERA_ASSERTIONS "Assert the library's own invariants, as a checked build always does" OFF)
set(TESSERA_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(PROJECT_IS_TOP_LEVEL)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion)
  # Clang's -Wconversion, unlike GCC's, takes in signs, and its -Wshadow sees the file-local names of
  # a batch's other sources.
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wno-sign-conversion;-Wno-shadow>")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
if(TESSERA_SANITIZE)
  add_compile_options(-fsanitize=${TESSERA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Instrumented code makes GCC see uninitialised values where there are none.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_link_options(-fsanitize=${TESSERA_SANITIZE})
endif()

include(cmake/batches.cmake)
find_package(Threads REQUIRED)
include(cmake/library.cmake)
include(cmake/libgc.cmake)
include(cmake/variants.cmake)
add_compile_options(-masm=att) # Valgrind's header, which the benchmarks use, has no other dialect.

if(TESSERA_BUILD_TOOLS)
  enable_language(C)
  set(CMAKE_C_STANDARD 11)
  set(CMAKE_C_FLAGS_RELEASE ${CMAKE_CXX_FLAGS_RELEASE})
  set(CMAKE_C_FLAGS_DEBUG ${CMAKE_CXX_FLAGS_DEBUG})
  add_subdirectory(bench)
  if(NOT TESSERA_SANITIZE) # No test runs them there.
    add_subdirectory(examples)
  endif()
  add_subdirectory(tools)
endif()
if(TESSERA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TESSERA_INSTALL)
  include(cmake/install.cmake)
endif()
