cmake_minimum_required(VERSION 3.22)
project(attention_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(attention SOURCES attention.py)
add_executable(attention_demo main.cpp)
target_link_libraries(attention_demo PRIVATE attention)
