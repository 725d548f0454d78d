# Sets tessera_is_checked to a generator expression: TESSERA_CHECKED, or by default whether the
# configuration is Debug.
if("${TESSERA_CHECKED}" STREQUAL "")
  set(tessera_is_checked "$<CONFIG:Debug>")
else()
  set(tessera_is_checked "$<BOOL:${TESSERA_CHECKED}>")
endif()
