file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     runtime/* frontend/*.py codegen/*.py)
list(APPEND embedded ../cmake/reserved_names.txt)
add_custom_command(OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_CURRENT_SOURCE_DIR}" "-DFILES=${embedded}"
          -DOUTPUT=embedded.cpp -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  DEPENDS ${embedded} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  COMMENT "Embedding the runtime, the preludes and the reserved names" VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     support/*.cpp ir/*.cpp analysis/*.cpp frontend/*.cpp passes/*.cpp codegen/*.cpp)
add_library(tilec_core STATIC ${sources} embedded.cpp)
target_link_libraries(tilec_core PUBLIC tilec_options
                      PRIVATE tilec_tree_sitter nlohmann_json::nlohmann_json)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER) # a precompiled header would defeat ccache
  target_precompile_headers(tilec_core PRIVATE support/precompiled.hpp)
endif()
