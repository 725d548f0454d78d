tessera_add_tests(guest_tests OPTIMISED SOURCES *_test.cpp LIBRARIES tessera)

# A sanitizer would not survive what these do to their process.
if(NOT TESSERA_SANITIZE)
  # Not position-independent, because GCC 12's ASan cannot cope with every kernel's randomisation.
  add_executable(asan_host plain/asan_host.cpp)
  target_compile_options(asan_host PRIVATE -fsanitize=address)
  target_link_options(asan_host PRIVATE -fsanitize=address -no-pie)
  add_executable(odd_host plain/odd_host.cpp)
  target_compile_options(odd_host PRIVATE -fno-pie -masm=intel)
  # Debian 12's Valgrind cannot read Clang's debugging information.
  target_link_options(odd_host PRIVATE -no-pie LINKER:--strip-debug)
  add_library(locked_malloc SHARED plain/locked_malloc.cpp)
  add_executable(malloc_host plain/malloc_host.cpp)
  target_link_libraries(malloc_host PRIVATE locked_malloc)
  foreach(host asan_host odd_host malloc_host)
    target_include_directories(${host} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${host} PRIVATE tessera)
    set_target_properties(${host} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()

  find_library(TESSERA_SECCOMP seccomp REQUIRED)
  tessera_add_tests(plain_guest_tests SOURCES plain/*_test.cpp plain/injection.cpp
                    LIBRARIES tessera ${TESSERA_SECCOMP} ${CMAKE_DL_LIBS}
                    DEFINITIONS TESSERA_ASAN_HOST="$<TARGET_FILE:asan_host>"
                                TESSERA_ODD_HOST="$<TARGET_FILE:odd_host>"
                                TESSERA_MALLOC_HOST="$<TARGET_FILE:malloc_host>"
                                TESSERA_GDB_SCRIPT="${PROJECT_SOURCE_DIR}/tools/tessera.gdb")
  target_link_options(plain_guest_tests PRIVATE LINKER:--wrap=tessera_je_mallocx,--wrap=open)
  add_dependencies(plain_guest_tests asan_host odd_host malloc_host)
endif()
