cmake_minimum_required(VERSION 3.22)
project(raycast_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(raycast SOURCES raycast.py)
add_executable(raycast_demo main.cpp)
target_link_libraries(raycast_demo PRIVATE raycast)
