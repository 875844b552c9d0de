cmake_minimum_required(VERSION 3.22)
project(particles_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(particles SOURCES particles.py)
add_executable(particles_demo main.cpp)
target_link_libraries(particles_demo PRIVATE particles)
