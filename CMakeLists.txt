cmake_minimum_required(VERSION 3.22)
project(tilec VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Ahead-of-time compiler for cuTile and Warp kernels")

include(GNUInstallDirs)
option(BUILD_TESTING "Build the tests and the samples" ${PROJECT_IS_TOP_LEVEL})
option(TILEC_WERROR "Treat warnings in the compiler's own code as errors" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
include(cmake/TreeSitter.cmake)

add_library(tilec_options INTERFACE)
target_compile_features(tilec_options INTERFACE cxx_std_20)
target_compile_options(tilec_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                       $<$<BOOL:${TILEC_WERROR}>:-Werror>)
target_include_directories(tilec_options INTERFACE src)
target_compile_definitions(tilec_options INTERFACE TILEC_VERSION="${PROJECT_VERSION}")

add_subdirectory(src)
add_subdirectory(cli)
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
endif()
