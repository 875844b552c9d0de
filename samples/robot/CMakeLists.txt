cmake_minimum_required(VERSION 3.22)
project(robot_demo CXX)
find_package(tilec REQUIRED)

# Python makes the recording, once. It needs the package tilec and those of requirements.txt.
find_package(Python REQUIRED)
set(recording "${CMAKE_CURRENT_BINARY_DIR}/recording")
add_custom_command(OUTPUT "${recording}/step.py" "${recording}/step.state"
  COMMAND "${CMAKE_COMMAND}" -E env "TILEC=$<TARGET_FILE:tilec::tilec>" TILEC_CXXFLAGS=-O0
          "${Python_EXECUTABLE}" -m tilec "${CMAKE_CURRENT_SOURCE_DIR}/record.py" "${recording}"
  DEPENDS record.py walker.xml COMMENT "Recording a step" VERBATIM)
add_custom_target(record DEPENDS "${recording}/step.py")

add_tile_kernels(robot SOURCES "${recording}/step.py")
add_dependencies(robot_generate record)
add_executable(robot_demo main.cpp)
target_link_libraries(robot_demo PRIVATE robot)
