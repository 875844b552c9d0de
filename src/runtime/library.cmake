# Builds what tilec wrote into a library: static, unless BUILD_SHARED_LIBS is on.
include_guard(GLOBAL)
cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/bindings/rules.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cpu/rules.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/nvcc.cmake")

# What every target that compiles a part of the library `name` needs.
function(_tilec_configure target name directory)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${directory}>")
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                        CXX_VISIBILITY_PRESET default CXX_SCAN_FOR_MODULES OFF)
  if(TARGET ${name}_generate)
    add_dependencies(${target} ${name}_generate)
  endif()
endfunction()

# A path to `directory` that is safe in CMake's lists, in build files and in the assembler's input:
# the same one, or a link in the build folder.
function(_tilec_plain_path result name directory)
  set(awkward "[][;:#\"]")
  if(directory MATCHES "${awkward}" AND NOT CMAKE_CURRENT_BINARY_DIR MATCHES "${awkward}")
    file(CREATE_LINK "${directory}" "${CMAKE_CURRENT_BINARY_DIR}/${name}.link" SYMBOLIC)
    set(directory "${CMAKE_CURRENT_BINARY_DIR}/${name}.link")
  endif()
  set(${result} "${directory}" PARENT_SCOPE)
endfunction()

# Lets install(TARGETS) install the library's headers, and beside them the runtime. A file set
# would not do: it makes an error of every install(TARGETS ... EXPORT) that does not name it.
function(_tilec_publish_headers name directory)
  # A generator expression is what lets a folder stand in this list.
  set_property(TARGET ${name} PROPERTY PUBLIC_HEADER "${directory}/${name}.h"
               "${directory}/${name}.hpp" "$<1:${directory}/tilec_runtime>")
  if(NOT CMAKE_INSTALL_INCLUDEDIR)
    set(CMAKE_INSTALL_INCLUDEDIR include)
  endif()
  target_include_directories(${name} INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endfunction()

# Volumes, and the C interface of all spatial structures. Only a program that links it builds it.
function(_tilec_add_spatial name directory)
  set(sources interface.cpp nanovdb.cpp volume.cpp)
  list(TRANSFORM sources PREPEND "${directory}/tilec_runtime/spatial/")
  add_library(${name}_tilec_spatial EXCLUDE_FROM_ALL ${sources})
  _tilec_configure(${name}_tilec_spatial ${name} "${directory}")
  target_link_libraries(${name}_tilec_spatial PUBLIC ${name} PRIVATE z)
endfunction()

# tilec_add_library(<name> DIRECTORY <tilec's output> TARGETS cpu cuda [ARCHITECTURES 80 90a]
#                   [BIND torch tvm-ffi])
function(tilec_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DIRECTORY" "TARGETS;ARCHITECTURES;BIND")
  if(NOT TARGET ${name}_generate AND NOT EXISTS "${arg_DIRECTORY}/${name}.json")
    message(FATAL_ERROR "tilec did not finish writing ${name} in ${arg_DIRECTORY}; run it again")
  endif()
  _tilec_plain_path(arg_DIRECTORY ${name} "${arg_DIRECTORY}")
  add_library(${name} "${arg_DIRECTORY}/tilec_runtime/check.cpp")
  _tilec_configure(${name} ${name} "${arg_DIRECTORY}")
  _tilec_publish_headers(${name} "${arg_DIRECTORY}")
  _tilec_add_spatial(${name} "${arg_DIRECTORY}")
  if("cpu" IN_LIST arg_TARGETS)
    _tilec_add_cpu(${name} "${arg_DIRECTORY}")
  endif()
  if("cuda" IN_LIST arg_TARGETS)
    _tilec_find_nvcc(nvcc)
    if(nvcc)
      _tilec_add_cuda(${name} "${arg_DIRECTORY}" "${nvcc}" "${arg_ARCHITECTURES}")
    elseif("cpu" IN_LIST arg_TARGETS)
      message(STATUS "${name}: found no nvcc, so only the CPU entry points are built")
    else()
      message(FATAL_ERROR "${name} is for CUDA alone, and nvcc was not found")
    endif()
  endif()
  if("torch" IN_LIST arg_BIND)
    _tilec_bind_torch(${name} "${arg_DIRECTORY}")
  endif()
  if("tvm-ffi" IN_LIST arg_BIND)
    _tilec_bind_tvm_ffi(${name} "${arg_DIRECTORY}")
  endif()
endfunction()
