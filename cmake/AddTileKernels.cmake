# Defines add_tile_kernels(); docs/cmake.md describes it. Needs the target tilec::tilec, and
# _tilec_runtime set to the folder of the runtime's sources.
include_guard(GLOBAL)
cmake_policy(VERSION 3.22)
include("${_tilec_runtime}/library.cmake")
set_property(GLOBAL PROPERTY _tilec_runtime "${_tilec_runtime}")

# Appends `flag` and each of the paths, made absolute, to the caller's `options`.
function(_tilec_pass_paths flag)
  foreach(path IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH path NORMALIZE)
    string(REPLACE ";" "$<SEMICOLON>" path "${path}")
    list(APPEND options ${flag} "${path}")
  endforeach()
  set(options "${options}" PARENT_SCOPE)
endfunction()

# The name that tilec gives to the files and symbols of a library called `wanted`.
function(_tilec_library_name result wanted)
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/reserved_names.txt" lines REGEX "^[^#]")
  string(REPLACE "." "[.]" lines "${lines}")
  string(REPLACE "*" ".*" lines "${lines}")
  string(REPLACE " " ";" patterns "${lines}")
  set(${result} ${wanted} PARENT_SCOPE)
  foreach(pattern IN LISTS patterns)
    if(wanted MATCHES "^${pattern}$" OR "${wanted}.h" MATCHES "^${pattern}$")
      set(${result} ${wanted}_ PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(add_tile_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BACKWARD;CHECKED" ""
                        "SOURCES;TARGETS;DEFINES;SIGNATURES;INCLUDE_DIRS;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "Use add_tile_kernels(${target} SOURCES <files> [TARGETS cpu cuda] "
      "[DEFINES ...] [SIGNATURES ...] [INCLUDE_DIRS ...] [OPTIONS ...] [BACKWARD] [CHECKED])")
  endif()
  string(MAKE_C_IDENTIFIER "${target}" wanted)
  _tilec_library_name(name ${wanted})
  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${name}.tilec")

  _tilec_find_nvcc(nvcc)
  if(NOT arg_TARGETS)
    set(arg_TARGETS cpu)
    if(nvcc)
      list(APPEND arg_TARGETS cuda)
    endif()
  elseif("cuda" IN_LIST arg_TARGETS AND NOT nvcc)
    message(FATAL_ERROR "add_tile_kernels(${target}) asks for cuda, and nvcc was not found. "
                        "Set CMAKE_CUDA_COMPILER, or leave TARGETS out.")
  endif()

  list(JOIN arg_TARGETS "," targets)
  set(options --name ${wanted} -o "${directory}" --target ${targets} --strict ${arg_OPTIONS})
  _tilec_pass_paths("" ${arg_SOURCES})
  _tilec_pass_paths(--signatures ${arg_SIGNATURES})
  _tilec_pass_paths(-I ${arg_INCLUDE_DIRS})
  foreach(definition IN LISTS arg_DEFINES)
    list(APPEND options -D "${definition}")
  endforeach()
  if(arg_BACKWARD)
    list(APPEND options --backward)
  endif()
  if(arg_CHECKED)
    list(APPEND options --checked)
  endif()
  if(CMAKE_BUILD_TYPE STREQUAL "Debug")
    list(APPEND options -g)
  endif()

  get_property(runtime GLOBAL PROPERTY _tilec_runtime)
  file(GLOB_RECURSE products RELATIVE "${runtime}" "${runtime}/*")
  list(TRANSFORM products PREPEND tilec_runtime/)
  list(APPEND products ${name}.h ${name}.hpp)
  if("cpu" IN_LIST arg_TARGETS)
    list(APPEND products ${name}_cpu.cpp)
  endif()
  set(default_architectures 75 80 90a)
  if("cuda" IN_LIST arg_TARGETS)
    list(APPEND products ${name}_cuda.cu)
    _tilec_cuda_codes(architectures "${nvcc}" "${default_architectures}")
    list(TRANSFORM architectures REPLACE ".*_" "")
    list(REMOVE_ITEM architectures 90) # it always comes with 90a
    list(JOIN architectures "," architectures)
    list(APPEND options --arch ${architectures})
  endif()
  list(TRANSFORM products PREPEND "${directory}/")

  # tilec writes the manifest last, and leaves alone the other files that would not change.
  set(manifest "${directory}/${name}.json")
  add_custom_command(OUTPUT "${manifest}" BYPRODUCTS ${products}
    COMMAND tilec::tilec ${options} --depfile "${directory}/${name}.d"
    DEPENDS tilec::tilec "$<TARGET_FILE:tilec::tilec>" DEPFILE "${directory}/${name}.d"
    COMMENT "Compiling the kernels of ${target}" VERBATIM)
  add_custom_target(${name}_generate DEPENDS "${manifest}")
  tilec_add_library(${name} DIRECTORY "${directory}" TARGETS ${arg_TARGETS}
                    ARCHITECTURES ${default_architectures})
  if(NOT name STREQUAL target)
    add_library(${target} ALIAS ${name})
  endif()
endfunction()
