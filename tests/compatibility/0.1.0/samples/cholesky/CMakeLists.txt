cmake_minimum_required(VERSION 3.22)
project(cholesky_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(cholesky SOURCES cholesky.py)
add_executable(cholesky_demo main.cpp)
target_link_libraries(cholesky_demo PRIVATE cholesky)
