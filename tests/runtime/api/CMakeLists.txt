tessera_add_tests(api_tests OPTIMISED SOURCES *_test.cpp LIBRARIES tessera ${TESSERA_URING} ${CMAKE_DL_LIBS})
tessera_add_tests(flag_poll_tests OPTIMISED SOURCES flag_poll/*_test.cpp LIBRARIES tessera
                  DEFINITIONS TESSERA_POLL_FLAG)
