# The ways in which `tessera barriers` needs code compiled. docs/barriers.md describes them.

# Sets `out` to their names.
function(tessera_list_variants out)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    message(FATAL_ERROR "Tessera's barrier variants need GCC, whose assembly they put polls in")
  endif()
  set(${out} none card satb load all poll-page poll-flag counted poll-counted PARENT_SCOPE)
endfunction()

function(tessera_compile_as target variant)
  # Aligned, a variant's speed depends less on where its code happens to fall.
  target_compile_options(${target} PRIVATE -falign-functions=64 -falign-loops=32)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  if(variant MATCHES counted)
    target_compile_definitions(${target} PRIVATE TESSERA_COUNT_PATHS)
  endif()
  if(variant MATCHES "^poll-(page|flag|count)")
    set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/polls)
    file(SHA1 ${folder}/polls.awk version)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/polls.awk)
    # The one on the PATH may be too old for this compiler's output, or be for another machine.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-prog-name=as OUTPUT_VARIABLE assembler
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    target_compile_options(${target} PRIVATE -B${folder}/ -Wa,--polls=${CMAKE_MATCH_1}
                           -Wa,--polls-version=${version} -Wa,--assembler=${assembler})
    target_compile_definitions(${target} PRIVATE TESSERA_BARRIERS=none)
  elseif(NOT variant STREQUAL counted)
    target_compile_definitions(${target} PRIVATE TESSERA_BARRIERS=${variant})
  endif()
endfunction()

# Builds the executable `target` again as TARGET.none, TARGET.card and so on, beside it, for
# `tessera barriers --exec`. The target TARGET.variants builds them all. Call it in the folder that
# defines `target`, whose own sources must be all of the program's code that uses the heap.
function(tessera_add_variants target)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL EXECUTABLE)
    message(FATAL_ERROR "tessera_add_variants takes an executable, and ${target} is a ${type}")
  endif()
  tessera_list_variants(variants)
  add_custom_target(${target}.variants)
  foreach(variant IN LISTS variants)
    set(copy ${target}.${variant})
    add_executable(${copy} EXCLUDE_FROM_ALL)
    foreach(property SOURCES LINK_LIBRARIES LINK_OPTIONS LINK_DIRECTORIES INCLUDE_DIRECTORIES
                     COMPILE_DEFINITIONS COMPILE_OPTIONS COMPILE_FEATURES CXX_STANDARD
                     CXX_EXTENSIONS RUNTIME_OUTPUT_DIRECTORY OUTPUT_NAME)
      get_target_property(value ${target} ${property})
      if(value)
        set_property(TARGET ${copy} PROPERTY ${property} ${value})
      endif()
    endforeach()
    get_target_property(name ${target} OUTPUT_NAME)
    if(name)
      set_target_properties(${copy} PROPERTIES OUTPUT_NAME ${name}.${variant})
    endif()
    set_target_properties(${copy} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    tessera_compile_as(${copy} ${variant})
    add_dependencies(${target}.variants ${copy})
  endforeach()
endfunction()
