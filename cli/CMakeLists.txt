file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilec ${sources})
add_executable(tilec::tilec ALIAS tilec)
target_link_libraries(tilec PRIVATE tilec_core CLI11::CLI11 nlohmann_json::nlohmann_json
                      Threads::Threads)
set_target_properties(tilec PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
