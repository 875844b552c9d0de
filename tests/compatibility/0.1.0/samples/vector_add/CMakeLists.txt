cmake_minimum_required(VERSION 3.22)
project(vector_add_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(vector_add SOURCES vector_add.py)
add_executable(vector_add_demo main.cpp)
target_link_libraries(vector_add_demo PRIVATE vector_add)
