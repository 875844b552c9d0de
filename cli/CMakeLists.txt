file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tilec_cli OBJECT ${sources})
target_link_libraries(tilec_cli PUBLIC tilec_core CLI11::CLI11 nlohmann_json::nlohmann_json
                      Threads::Threads)

# A compiler whose output has these files of the folder builders/ in tilec_runtime/spatial.
function(add_compiler name)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_BINARY_DIR}/builders/" OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT ${name}_files.cpp
    COMMAND "${CMAKE_COMMAND}" -DROOT=builders "-DFILES=${ARGN}" -DFUNCTION=spatial_builders
            -DOUTPUT=${name}_files.cpp -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
    DEPENDS ${paths} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake" VERBATIM)
  add_executable(${name} ${name}_files.cpp)
  target_link_libraries(${name} PRIVATE tilec_cli)
endfunction()

# The builders of spatial structures are written in Warp's language, so a first compiler is linked
# without them, to compile them for the second.
set(first "${TILEC_EXECUTABLE}")
if(NOT first)
  set(first tilec_bootstrap)
  add_compiler(${first})
endif()
get_property(builders GLOBAL PROPERTY _tilec_builders)
list(TRANSFORM builders PREPEND builders/ OUTPUT_VARIABLE outputs)
add_custom_command(OUTPUT ${outputs}
  COMMAND ${first} "${CMAKE_CURRENT_SOURCE_DIR}/builders.py" -o builders --name spatial_builders
          --arch 75 --strict --shared-runtime
  COMMAND "${CMAKE_COMMAND}" -E touch_nocreate ${outputs}
  DEPENDS ${first} builders.py COMMENT "Compiling the builders of spatial structures" VERBATIM)

add_compiler(tilec ${builders})
add_executable(tilec::tilec ALIAS tilec)
set_target_properties(tilec PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
