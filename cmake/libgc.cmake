# libgc.so.1, which takes the place of Boehm's collector. A conservative collector reads all of a
# program's memory, which no sanitizer allows, so their builds leave it out.
if(TESSERA_SANITIZE)
  return()
endif()

# It is loaded by programs that may run for a millisecond, so it needs nothing but the C library.
# The parts that it shares are compiled again, so that the linker can drop each unused function.
file(GLOB gc_part_sources CONFIGURE_DEPENDS runtime/collectors/marksweep/*.cpp runtime/workers/*.cpp
     runtime/telemetry/*.cpp)
list(FILTER gc_part_sources EXCLUDE REGEX "/(gzip|pprof|profile|prometheus)\\.cpp$")
foreach(name counters core_sharing descriptor fatal file_thread futex mapping metadata page_pool perf_events pool
        private_file processor read_file ring ring_writer rotating_file stacks standard_stream this_thread thread
        thread_meter write_tracker allocators/pool waits/blocked_call waits/interrupted_wait
        waits/interruption waits/signal_state)
  list(APPEND gc_part_sources os/${name}.cpp)
endforeach()
add_library(tessera_gc_parts STATIC ${gc_part_sources} numa/kernel.cpp numa/topology.cpp
            runtime/api/options/table.cpp runtime/api/options/text.cpp runtime/api/options/words.cpp
            runtime/api/snapshot/devtools.cpp runtime/api/snapshot/names.cpp)
target_include_directories(tessera_gc_parts PUBLIC ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/barriers/include ${PROJECT_SOURCE_DIR}/runtime/include)
target_compile_definitions(tessera_gc_parts PRIVATE TESSERA_VERSION="${PROJECT_VERSION}"
  PUBLIC $<$<OR:${tessera_is_checked},$<BOOL:${TESSERA_ASSERTIONS}>>:TESSERA_ASSERTIONS>)
target_compile_options(tessera_gc_parts PUBLIC -mpopcnt -masm=att -ffunction-sections -fdata-sections
                       -fno-math-errno -ftls-model=initial-exec)
target_link_options(tessera_gc_parts INTERFACE LINKER:--gc-sections)
find_library(TESSERA_URING_ARCHIVE liburing.a REQUIRED)
target_link_libraries(tessera_gc_parts PUBLIC Threads::Threads ${TESSERA_URING_ARCHIVE} ${CMAKE_DL_LIBS})

file(GLOB gc_sources CONFIGURE_DEPENDS runtime/libgc/*.cpp)
add_library(tessera_gc SHARED ${gc_sources})
target_link_libraries(tessera_gc PRIVATE tessera_gc_parts)
target_compile_options(tessera_gc PRIVATE -fno-semantic-interposition)
# It is never unloaded, since its signal handler and its threads would outlive it.
set(gc_exports ${CMAKE_CURRENT_LIST_DIR}/libgc.map)
target_link_options(tessera_gc PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${gc_exports},--exclude-libs,ALL,--as-needed
  LINKER:-Bsymbolic-functions,-z,nodelete,-z,defs)
set_target_properties(tessera_gc PROPERTIES OUTPUT_NAME gc SOVERSION 1 LINK_DEPENDS ${gc_exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tessera)
foreach(target tessera_gc tessera_gc_parts)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON)
  tessera_batch_by_folder(${target})
endforeach()

add_library(tessera::gc ALIAS tessera_gc)
if(NOT TESSERA_INSTALL)
  set_target_properties(tessera_gc tessera_gc_parts PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
