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
tessera_check_model(Safepoints.Waits safepoints.pml DEFINE THREADS=2 WAITS)
tessera_check_model(Relocation relocation.pml)
tessera_check_model(Remembered remembered.pml)
tessera_check_model(Pinning pinning.pml)

# Plants a bug in the model that `subject` names.
function(plant bug finds)
  string(TOLOWER ${subject}.pml model)
  tessera_check_model(${subject}.${bug} ${model} DEFINE ${bug} ${ARGN} FINDS ${finds})
endfunction()

set(hang "invalid end state")

set(subject Safepoints)
plant(BUG_ARM_BEFORE_FLAGS ${hang} THREADS=1)
plant(BUG_DISARM_AFTER_SERVING ${hang} THREADS=1)
plant(BUG_LATE_POLLER_NOT_ARMED ${hang} THREADS=1)
plant(BUG_EPOCH_READ_LATE ${hang} THREADS=1 SLEEPING)
plant(BUG_SAFE_WITHOUT_NOTIFYING ${hang} THREADS=1 SLEEPING)
plant(BUG_RUNNING_NOT_ATOMIC "assertion violated.*(borrowed|in_heap)" THREADS=1)
plant(BUG_RUNNING_IGNORES_HANDSHAKE "assertion violated.*(borrowed|in_heap|served|posted)" THREADS=1)
plant(BUG_SAFE_READ_APART "assertion violated.*(borrowed|in_heap|served)" THREADS=2)
plant(BUG_TRAP_NEVER_DISARMS "assertion violated.*needless" THREADS=1)
plant(BUG_POSTED_HANDSHAKE_LEFT "assertion violated.*posted" THREADS=1)
plant(BUG_NEVER_SIGNALS ${hang} THREADS=1 WAITS)
plant(BUG_SLEEPER_NEVER_RELEASED ${hang} THREADS=2 WAITS)
plant(BUG_RELEASED_NOT_AWAITED "assertion violated.*(borrowed|in_heap)" THREADS=2 WAITS)
plant(BUG_WAIT_RETURNS_SAFE "assertion violated.*(borrowed|in_heap)" THREADS=1 WAITS)
plant(BUG_STOPS_ANYWHERE "assertion violated.*in_runtime" THREADS=2 WAITS)

set(subject Relocation)
plant(BUG_LAST_COPY_WINS "assertion violated.*writes")
plant(BUG_PUBLISHED_BEFORE_COPYING "assertion violated.*holds")
plant(BUG_RELEASED_BEFORE_COPYING "assertion violated.*holds")
plant(BUG_CLOSE_DOES_NOT_WAIT "assertion violated.*holds")
plant(BUG_SLIDES_WHAT_HAS_MOVED "assertion violated.*writes")
plant(BUG_COMPACTION_NOT_AWAITED "assertion violated.*holds")
plant(BUG_COMPACTS_WHILE_RETAINING ${hang})
plant(BUG_HEALS_BY_PLAIN_STORE "assertion violated.*overwritten")

set(subject Remembered)
plant(BUG_COPY_NOT_REPORTED "assertion violated.*marked")
plant(BUG_CARDED_NOT_MOVED "assertion violated.*marked")
plant(BUG_OVERWRITTEN_NOT_KEPT "assertion violated.*marked")
plant(BUG_COPY_NOT_HEALED "assertion violated.*slot")
plant(BUG_COPY_HAS_NO_CARD "assertion violated.*(marked|cards)")
plant(BUG_SWAPPED_CARDS_KEPT "assertion violated.*value")
plant(BUG_SCANNED_IN_PLACE "assertion violated.*(value|slot)")
plant(BUG_FINISH_NOT_AWAITED "assertion violated.*value")

set(subject Pinning)
plant(BUG_STACK_NOT_READ_AT_FLIP "assertion violated.*word")
plant(BUG_PINNED_IS_RECOLOURED "assertion violated.*(word|has_stale)")
plant(BUG_OFF_COLOUR_MOVES "assertion violated.*(word|has_stale)")
plant(BUG_LET_GO_WHILE_POINTED_AT "assertion violated.*word")
plant(BUG_LET_GO_AT_MARK_END "assertion violated.*has_stale")
plant(BUG_STALE_NOT_EXPECTED "assertion violated.*has_stale")
