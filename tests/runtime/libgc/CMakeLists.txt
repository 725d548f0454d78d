# These are compiled against Debian's own headers, so they check the binary interface too.
if(TARGET tessera_gc)
  find_library(TESSERA_SECCOMP seccomp REQUIRED)
  find_library(TESSERA_SYSTEM_LIBGC libgc.so.1 REQUIRED)
  add_library(libgc_plugin MODULE plugin/plugin.cpp)
  tessera_add_tests(libgc_tests SOURCES *_test.cpp
    LIBRARIES tessera_gc ${TESSERA_SECCOMP} Threads::Threads ${CMAKE_DL_LIBS}
    DEFINITIONS GC_THREADS GC_NO_THREAD_REDIRECTS
                TESSERA_LIBGC="$<TARGET_FILE:tessera_gc>"
                TESSERA_SYSTEM_LIBGC="${TESSERA_SYSTEM_LIBGC}"
                TESSERA_LIBGC_PLUGIN="$<TARGET_FILE:libgc_plugin>"
                TESSERA_LIBGC_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
  add_dependencies(libgc_tests libgc_plugin)
endif()
