# A project that uses Tessera from outside; ../run builds it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(tessera GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(tessera)

  add_library(plugin MODULE consumer.cpp)
  target_link_libraries(plugin PRIVATE tessera::tessera)
  target_link_options(plugin PRIVATE LINKER:-z,nodelete)
else()
  find_package(tessera 0.1 REQUIRED)

  add_executable(in_boehm boehm.c)
  target_link_libraries(in_boehm PRIVATE tessera::gc)
  install(TARGETS in_boehm)
endif()

add_executable(host host.c)

add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_executable(in_cxx consumer.cpp)
target_link_libraries(in_cxx PRIVATE tessera::tessera)
add_executable(in_c consumer.c)
target_link_libraries(in_c PRIVATE tessera::tessera)
