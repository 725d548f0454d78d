# Most of a source's compile and lint time goes on the standard headers, so where CMAKE_UNITY_BUILD
# is on, as in every preset but debug, the sources of one folder are compiled together. File-local
# names must therefore differ within a folder.
function(tessera_batch_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
