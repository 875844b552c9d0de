# Compiles a library's CUDA file. nvcc is run as a custom command, because enable_language(CUDA)
# works only at file scope in a folder above every user of the library, which is not ours to choose.
include("${CMAKE_CURRENT_LIST_DIR}/architectures.cmake")

# The path of nvcc, or a false value.
function(_tilec_find_nvcc result)
  set(nvcc "")
  if(DEFINED CMAKE_CUDA_COMPILER)
    set(nvcc "${CMAKE_CUDA_COMPILER}")
  elseif(DEFINED ENV{CUDACXX})
    set(nvcc "$ENV{CUDACXX}")
  elseif(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit)
    set(nvcc nvcc)
  endif()
  if(nvcc)
    find_program(_tilec_nvcc "${nvcc}" HINTS "${CUDAToolkit_ROOT}" ENV CUDAToolkit_ROOT ENV CUDA_PATH
                 PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    set(nvcc "${_tilec_nvcc}")
  endif()
  set(${result} "${nvcc}" PARENT_SCOPE)
endfunction()

function(_tilec_compile_cuda target nvcc flags source)
  cmake_path(GET source STEM LAST_ONLY stem)
  # Relative, since nvcc would not escape a space in the depfile's target.
  set(object "CMakeFiles/${target}.dir/${stem}$<CONFIG>.o")
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "CMakeFiles/${target}.dir"
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} "${nvcc}" -std=c++17 -O3 -Xcompiler=-fPIC ${flags}
            "$<$<CONFIG:Debug,RelWithDebInfo>:-lineinfo>" -MD -MF "${object}.d" -MT "${object}"
            -c "${source}" -o "${object}"
    DEPENDS "${source}" DEPFILE "${object}.d"
    COMMENT "Building CUDA object ${stem}.o" VERBATIM COMMAND_EXPAND_LISTS)
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${object}")
endfunction()

function(_tilec_add_cuda name directory nvcc defaults parts)
  if(NOT CUDAToolkit_ROOT)
    file(REAL_PATH "${nvcc}" CUDAToolkit_ROOT)
    cmake_path(GET CUDAToolkit_ROOT PARENT_PATH CUDAToolkit_ROOT)
    cmake_path(GET CUDAToolkit_ROOT PARENT_PATH CUDAToolkit_ROOT)
  endif()
  find_package(Threads REQUIRED)
  find_package(CUDAToolkit REQUIRED)

  separate_arguments(flags NATIVE_COMMAND "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS}")
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND flags "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  _tilec_cuda_codes(codes "${nvcc}" "${defaults}")
  list(JOIN codes " " listed)
  message(STATUS "${name}: CUDA code for ${listed}")
  list(TRANSFORM codes REPLACE "^[a-z]+_(.*)" "-gencode=arch=compute_\\1,code=\\0")
  list(APPEND flags ${codes})

  _tilec_parts(sources "${directory}/${name}_cuda" cu ${parts})
  foreach(source IN LISTS sources)
    _tilec_compile_cuda(${name} "${nvcc}" "${flags}" "${source}")
  endforeach()
  # Work on spatial structures. Only a program that links it builds it.
  set(spatial ${name}_tilec_spatial_cuda)
  add_library(${spatial} EXCLUDE_FROM_ALL)
  _tilec_configure(${spatial} ${name} "${directory}")
  foreach(source device.cu spatial_builders_cuda.cu)
    _tilec_compile_cuda(${spatial} "${nvcc}" "${flags};-I${directory}"
                        "${directory}/tilec_runtime/spatial/${source}")
  endforeach()
  set_target_properties(${spatial} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${spatial} PUBLIC ${name}_tilec_spatial)
  target_compile_definitions(${name} INTERFACE TILEC_HAS_CUDA)
  string(TOUPPER "${CMAKE_CUDA_RUNTIME_LIBRARY}" runtime)
  if(runtime STREQUAL "SHARED")
    target_link_libraries(${name} PUBLIC CUDA::cudart)
  else()
    target_link_libraries(${name} PUBLIC CUDA::cudart_static)
  endif()
endfunction()
