cmake_minimum_required(VERSION 3.22)
project(cuda_graph_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(graph_kernels SOURCES ../vector_add/vector_add.py TARGETS cuda)
add_executable(cuda_graph_demo main.cpp)
target_link_libraries(cuda_graph_demo PRIVATE graph_kernels)
