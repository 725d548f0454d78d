# What `tessera compare --libgc` runs. It compiles the programs when it starts.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.scm *.lisp *.neko *.awk)
foreach(program IN LISTS programs)
  configure_file(${program} ${peers}/libgc/${program} COPYONLY)
endforeach()

add_library(libgc_probe MODULE probe.c)
set_target_properties(libgc_probe PROPERTIES PREFIX "" OUTPUT_NAME probe LIBRARY_OUTPUT_DIRECTORY ${peers}/libgc)
target_compile_definitions(libgc_probe PRIVATE _GNU_SOURCE)
target_link_libraries(libgc_probe PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(tessera_peers libgc_probe)
