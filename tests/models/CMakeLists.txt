find_program(TESSERA_SPIN spin REQUIRED)

# tessera_check_model(NAME MODEL DEFINE macro... [FINDS error]): searches every state of a model.
# Passes if there is no error, or with FINDS, if there is that one. SPIN's exit status says neither.
function(tessera_check_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "FINDS" "DEFINE")
  list(TRANSFORM arg_DEFINE PREPEND -D)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})  # SPIN's files have fixed names.
  file(MAKE_DIRECTORY ${folder})
  add_test(NAME Model.${name} WORKING_DIRECTORY ${folder}
           COMMAND ${TESSERA_SPIN} ${arg_DEFINE} -run $<IF:$<BOOL:${arg_FINDS}>,-O0,-O1> -m1000000 -n
                   ${CMAKE_CURRENT_SOURCE_DIR}/${model})
  set_tests_properties(Model.${name} PROPERTIES TIMEOUT 600)
  if(arg_FINDS)
    set_tests_properties(Model.${name} PROPERTIES PASS_REGULAR_EXPRESSION "pan:1: ${arg_FINDS}")
  else()
    set_tests_properties(Model.${name} PROPERTIES PASS_REGULAR_EXPRESSION "errors: 0\n"
                         FAIL_REGULAR_EXPRESSION "not completed;depth too small;out of memory")
  endif()
endfunction()

# A sanitizer changes nothing about a model.
if(TESSERA_SANITIZE)
  return()
endif()

tessera_check_model(Safepoints safepoints.pml DEFINE THREADS=2)
tessera_check_model(Safepoints.Sleeping safepoints.pml DEFINE THREADS=1 SLEEPING)

function(plant bug finds)
  tessera_check_model(Safepoints.${bug} safepoints.pml DEFINE ${bug} ${ARGN} FINDS ${finds})
endfunction()

set(hang "invalid end state")
plant(BUG_ARM_BEFORE_FLAGS ${hang} THREADS=1)
plant(BUG_DISARM_AFTER_SERVING ${hang} THREADS=1)
plant(BUG_LATE_POLLER_NOT_ARMED ${hang} THREADS=1)
plant(BUG_EPOCH_READ_LATE ${hang} THREADS=1 SLEEPING)
plant(BUG_SAFE_WITHOUT_NOTIFYING ${hang} THREADS=1 SLEEPING)
plant(BUG_RUNNING_NOT_ATOMIC "assertion violated.*(borrowed|in_heap)" THREADS=1)
plant(BUG_RUNNING_IGNORES_HANDSHAKE "assertion violated.*(borrowed|in_heap|served)" THREADS=1)
plant(BUG_SAFE_READ_APART "assertion violated.*(borrowed|in_heap|served)" THREADS=2)
plant(BUG_TRAP_NEVER_DISARMS "assertion violated.*needless" THREADS=1)
