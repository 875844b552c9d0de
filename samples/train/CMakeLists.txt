cmake_minimum_required(VERSION 3.22)
project(train_demo CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tilec REQUIRED)
endif()

add_tile_kernels(train SOURCES train.py DETERMINISTIC)
add_executable(train_demo main.cpp)
target_link_libraries(train_demo PRIVATE train)
