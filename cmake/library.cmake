# The library: os, numa, barriers and runtime.
find_library(TESSERA_JEMALLOC_ARCHIVE libjemalloc_pic.a)
set(static_allocator pool)
if(TESSERA_JEMALLOC_ARCHIVE AND NOT TESSERA_DLOPEN)
  include(${CMAKE_CURRENT_LIST_DIR}/private_jemalloc.cmake)
  set(static_allocator jemalloc)
endif()
find_library(TESSERA_URING uring REQUIRED)
# Debian's GCC brings libbacktrace, and any compiler can use that. The header is copied, since the
# others beside it are only for that GCC.
file(GLOB gcc_folders /usr/lib/gcc/x86_64-*/*)
list(SORT gcc_folders COMPARE NATURAL ORDER DESCENDING)
find_library(TESSERA_BACKTRACE backtrace PATHS ${gcc_folders} REQUIRED)
find_file(TESSERA_BACKTRACE_HEADER backtrace.h PATHS ${gcc_folders} PATH_SUFFIXES include REQUIRED)
configure_file(${TESSERA_BACKTRACE_HEADER} backtrace/backtrace.h COPYONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS os/*.cpp numa/*.cpp runtime/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(os/allocators|runtime/libgc|runtime/collectors/marksweep)/[^/]*$")
include(${CMAKE_CURRENT_LIST_DIR}/gdb.cmake)
add_library(tessera STATIC ${sources} ${TESSERA_GDB_SECTION} os/allocators/${static_allocator}.cpp)
tessera_batch_by_folder(tessera)
# The shared library replaces the first. A liburing that was built on an older system clashes with
# <linux/futex.h>, which only the second includes. The third has a weak definition, which must come
# before any use.
set_source_files_properties(os/allocators/${static_allocator}.cpp os/futex.cpp
                            runtime/threads/mutator/context.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These run in a signal handler, which may have interrupted the sanitizer itself.
if(TESSERA_SANITIZE)
  file(GLOB wait_sources os/waits/*.cpp)
  set_source_files_properties(${wait_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
set_target_properties(tessera PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(tessera PRIVATE TESSERA_VERSION="${PROJECT_VERSION}")
set_source_files_properties(os/symbols.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/backtrace)
target_link_libraries(tessera PRIVATE $<BUILD_INTERFACE:${TESSERA_PRIVATE_JEMALLOC}>)

# The same objects, with all but the API hidden, and never with jemalloc, so that dlopen can load it.
# It is never unloaded, since its signal handler and its threads' destructors outlive any heap.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(tessera_shared SHARED os/allocators/pool.cpp
            "$<FILTER:$<TARGET_OBJECTS:tessera>,EXCLUDE,/os/allocators/[^/]*$>")
add_dependencies(tessera_shared tessera)
target_link_options(tessera_shared PRIVATE LINKER:--version-script=${exports},--exclude-libs,ALL
                    LINKER:-Bsymbolic-functions,-z,nodelete)
set_target_properties(tessera_shared PROPERTIES OUTPUT_NAME tessera UNITY_BUILD OFF
                      VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})

include(${CMAKE_CURRENT_LIST_DIR}/checked.cmake)
foreach(library tessera tessera_shared)
  # The headers' assembly is in both dialects, and the library's own only in AT&T's.
  target_compile_options(${library} PRIVATE -fno-semantic-interposition -mpopcnt -masm=att)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_features(${library} PUBLIC cxx_std_20)
  # For `p[i - first]` in a loop, these passes may keep only `p - first`, which is outside the object.
  foreach(language C CXX)
    target_compile_options(${library} INTERFACE $<$<COMPILE_LANG_AND_ID:${language},GNU>:-fno-ivopts>
      "$<$<COMPILE_LANG_AND_ID:${language},Clang>:SHELL:-mllvm -disable-lsr>")
  endforeach()
  target_link_options(${library} INTERFACE
    $<$<AND:$<CXX_COMPILER_ID:Clang>,$<BOOL:$<TARGET_PROPERTY:INTERPROCEDURAL_OPTIMIZATION>>>:LINKER:-plugin-opt=-disable-lsr>)
  # An installed library is checked for all if it was asked to be, and otherwise as its user says.
  target_compile_definitions(${library} PUBLIC $<$<BOOL:${TESSERA_CHECKED}>:TESSERA_CHECKED>
                                               $<BUILD_INTERFACE:$<${tessera_is_checked}:TESSERA_CHECKED>>)
  # Tests include the internal headers, and must agree.
  target_compile_definitions(${library} PUBLIC
    $<BUILD_INTERFACE:$<$<OR:${tessera_is_checked},$<BOOL:${TESSERA_ASSERTIONS}>>:TESSERA_ASSERTIONS>>)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/barriers/include>
                                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads PRIVATE
    "$<BUILD_INTERFACE:${TESSERA_URING};${TESSERA_BACKTRACE}>" ${CMAKE_DL_LIBS} m)
endforeach()

add_library(tessera::static ALIAS tessera)
add_library(tessera::shared ALIAS tessera_shared)
if(BUILD_SHARED_LIBS)
  add_library(tessera::tessera ALIAS tessera_shared)
else()
  add_library(tessera::tessera ALIAS tessera)
  if(NOT TESSERA_INSTALL)
    set_target_properties(tessera_shared PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()
