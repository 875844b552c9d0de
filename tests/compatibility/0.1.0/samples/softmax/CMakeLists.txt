cmake_minimum_required(VERSION 3.22)
project(softmax_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(softmax SOURCES softmax.py)
add_executable(softmax_demo main.cpp)
target_link_libraries(softmax_demo PRIVATE softmax)
