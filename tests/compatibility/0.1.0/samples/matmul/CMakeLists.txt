cmake_minimum_required(VERSION 3.22)
project(matmul_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(matmul SOURCES matmul.py)
add_executable(matmul_demo main.cpp)
target_link_libraries(matmul_demo PRIVATE matmul)
