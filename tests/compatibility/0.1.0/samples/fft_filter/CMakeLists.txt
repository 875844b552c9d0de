cmake_minimum_required(VERSION 3.22)
project(fft_filter_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(fft_filter SOURCES fft_filter.py)
add_executable(fft_filter_demo main.cpp)
target_link_libraries(fft_filter_demo PRIVATE fft_filter)
