cmake_minimum_required(VERSION 3.22)
project(host_calls CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(functions SOURCES functions.py)
add_executable(host_calls main.cpp)
target_link_libraries(host_calls PRIVATE functions)
