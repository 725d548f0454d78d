# Compiles and runs every C and C++ example in *.md and docs/*.md.
#
# An example is a block that opens with ```cpp or ```c and closes with ```, each starting a line.
# It is a whole program: its own includes, a main(), no warnings, and exit status 0. It is built as
# a checked program and runs with verify=on. If the next block opens with ```output, that is exactly
# what it must print. Fence anything that is not a whole program as ```text.

# The suites show the sanitizers all that these would.
if(TESSERA_SANITIZE)
  return()
endif()

# Moves the text before the first `mark` from the variable `from` to `head`, and drops the mark.
function(split_at mark from head)
  string(FIND "${${from}}" "${mark}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "${page} has a block that is never closed")
  endif()
  string(LENGTH "${mark}" length)
  math(EXPR after "${at} + ${length}")
  string(SUBSTRING "${${from}}" 0 ${at} before)
  string(SUBSTRING "${${from}}" ${after} -1 remainder)
  set(${head} "${before}" PARENT_SCOPE)
  set(${from} "${remainder}" PARENT_SCOPE)
endfunction()

# Leaves an unchanged file alone, so that editing the prose rebuilds nothing.
function(write_if_changed path text)
  file(WRITE ${path}.new "${text}")
  file(COPY_FILE ${path}.new ${path} ONLY_IF_DIFFERENT)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
add_custom_target(examples)

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  file(READ ${page} rest)
  set(rest "\n${rest}")
  set(number 0)
  while(rest MATCHES "\n```(cpp|c)\n")
    set(language ${CMAKE_MATCH_1})
    math(EXPR number "${number} + 1")
    set(name example_${stem}_${number})
    set(path ${CMAKE_CURRENT_BINARY_DIR}/${name})
    split_at("\n```${language}\n" rest prose)
    split_at("\n```" rest code)
    write_if_changed(${path}.${language} "${code}\n")

    set(expected "")
    string(REGEX MATCH "\n```[a-z]*\n" next_fence "${rest}")
    if(next_fence STREQUAL "\n```output\n")
      split_at("${next_fence}" rest prose)
      split_at("\n```" rest output)
      set(expected ${path}.txt)
      write_if_changed(${expected} "${output}\n")
    endif()

    add_executable(${name} ${path}.${language})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_compile_options(${name} PRIVATE -O0)
    target_compile_definitions(${name} PRIVATE TESSERA_CHECKED)
    target_link_libraries(${name} PRIVATE tessera::tessera)
    add_dependencies(examples ${name})
    add_test(NAME Docs.${name} COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:${name}>
                                       -Dexpected=${expected} -P ${CMAKE_CURRENT_SOURCE_DIR}/run.cmake)
    set_tests_properties(Docs.${name} PROPERTIES ENVIRONMENT TESSERA_OPTIONS=verify=on TIMEOUT 600)
  endwhile()
endforeach()
