# Runs `program`, which must succeed and, if `expected` names a file, print what that file holds.
execute_process(COMMAND ${program} OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
if(expected)
  file(READ ${expected} promised)
  if(NOT printed STREQUAL promised)
    message(FATAL_ERROR "The page promises:\n${promised}\nThe example printed:\n${printed}")
  endif()
endif()
