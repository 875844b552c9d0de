file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     runtime/* frontend/*.py codegen/*.py)
list(APPEND embedded ../cmake/reserved_names.txt)
add_custom_command(OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_CURRENT_SOURCE_DIR}" "-DFILES=${embedded}"
          -DFUNCTION=embedded_files -DOUTPUT=embedded.cpp -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  DEPENDS ${embedded} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  COMMENT "Embedding the runtime, the preludes and the reserved names" VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     support/*.cpp ir/*.cpp analysis/*.cpp frontend/*.cpp passes/*.cpp codegen/*.cpp)
add_library(tilec_core STATIC ${sources} embedded.cpp)
target_link_libraries(tilec_core PUBLIC tilec_options
                      PRIVATE tilec_tree_sitter nlohmann_json::nlohmann_json)

# Each folder compiles as one file, so that its templates are instantiated once. That and the
# precompiled header would both defeat ccache.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(tilec_core PRIVATE support/precompiled.hpp)
  set_target_properties(tilec_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endif()
