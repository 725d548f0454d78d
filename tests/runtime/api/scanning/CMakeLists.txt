tessera_add_tests(scanning_tests OPTIMISED SOURCES *_test.cpp LIBRARIES tessera)

add_executable(c_scanning_tests c_test.c)
target_link_libraries(c_scanning_tests PRIVATE tessera)
set(verify_values off on stress)
if(TESSERA_SANITIZE STREQUAL thread) # As in fixture.hpp.
  set(verify_values off)
endif()
foreach(collector regional parallel concurrent)
  foreach(verify IN LISTS verify_values)
    set(name C.Scanning/${collector}_verify_${verify})
    add_test(NAME ${name} COMMAND c_scanning_tests
             collector=${collector},heap=16M,verify=${verify},stress-interval=7)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endforeach()
endforeach()
