cmake_minimum_required(VERSION 3.22)
project(ddp CXX)
find_package(tilec REQUIRED)
add_tile_kernels(layers SOURCES layers.py BIND torch BACKWARD)
