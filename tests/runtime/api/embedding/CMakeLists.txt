tessera_add_tests(embedding_tests SOURCES *_test.cpp LIBRARIES tessera_embedding)

add_executable(c_tests c_test.c)
target_compile_definitions(c_tests PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(c_tests PRIVATE tessera)
foreach(collector regional parallel concurrent)
  add_test(NAME C.Api/${collector} COMMAND c_tests collector=${collector},heap=16M,verify=on,finalizers=manual,stacks=precise)
  set_tests_properties(C.Api/${collector} PROPERTIES TIMEOUT 600)
endforeach()
