if(TARGET tessera_gc)
  tessera_add_tests(marksweep_tests SOURCES *_test.cpp LIBRARIES tessera_gc_parts)
endif()
