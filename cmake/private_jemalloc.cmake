# Debian's jemalloc exports malloc and operator new, so linking it would replace the host's
# allocator, and merely hiding those symbols would break free(strdup(...)) inside the library.
# This makes a copy without the C++ operators in which every global is prefixed tessera_je_, and a few
# calls to the C library go to os/allocators/jemalloc.cpp.
set(TESSERA_PRIVATE_JEMALLOC ${PROJECT_BINARY_DIR}/libtessera_jemalloc.a)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${TESSERA_JEMALLOC_ARCHIVE})

block()
  if(${TESSERA_JEMALLOC_ARCHIVE} IS_NEWER_THAN ${TESSERA_PRIVATE_JEMALLOC} OR
     ${CMAKE_CURRENT_LIST_FILE} IS_NEWER_THAN ${TESSERA_PRIVATE_JEMALLOC})
    set(copy ${TESSERA_PRIVATE_JEMALLOC}.in)
    file(COPY_FILE ${TESSERA_JEMALLOC_ARCHIVE} ${copy})
    execute_process(COMMAND ${CMAKE_AR} d ${copy} jemalloc_cpp.pic.o COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CMAKE_NM} --defined-only --extern-only --format=just-symbols ${copy}
                    OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[^\n]+" symbols "${symbols}")
    list(FILTER symbols INCLUDE REGEX "^[A-Za-z_][A-Za-z0-9_]*$")
    list(REMOVE_DUPLICATES symbols)
    list(TRANSFORM symbols REPLACE "^(.+)$" "\\1 tessera_je_\\1\n")
    file(WRITE ${copy}.names ${symbols} "secure_getenv tessera_je_no_variable\n"
         "readlink tessera_je_no_link\n" "mmap tessera_je_map\n" "madvise tessera_je_advise\n")
    execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-syms=${copy}.names ${copy}
                            ${TESSERA_PRIVATE_JEMALLOC} COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE ${copy} ${copy}.names)
  endif()
endblock()
