cmake_minimum_required(VERSION 3.22)
project(mlp_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(mlp SOURCES mlp.py)
add_executable(mlp_demo main.cpp)
target_link_libraries(mlp_demo PRIVATE mlp)
