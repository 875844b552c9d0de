# Builds the bindings of the library `name`, as the targets <name>_torch and <name>_tvm_ffi.

function(_tilec_add_binding target name directory)
  add_library(${target} SHARED "${directory}/${target}.cpp")
  _tilec_configure(${target} ${name} "${directory}")
  target_link_libraries(${target} PRIVATE ${name} ${ARGN})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN")
endfunction()

# The Python module lies beside the library, in the build folder and wherever that is installed.
function(_tilec_bind_torch name directory)
  set(target ${name}_torch)
  _tilec_add_binding(${target} ${name} "${directory}" ${CMAKE_DL_LIBS})
  get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
  if(NOT folder)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  set(folder "$<1:${folder}>") # so that no generator adds a folder for the configuration
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}"
                        RESOURCE "${directory}/${target}.py")
  add_custom_target(${target}_module
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${directory}/${target}.py" "${folder}"
    VERBATIM)
  add_dependencies(${target}_module ${name})
  add_dependencies(${target} ${target}_module)
endfunction()

function(_tilec_bind_tvm_ffi name directory)
  if(NOT TARGET tvm_ffi::shared)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(COMMAND "${Python_EXECUTABLE}" -m tvm_ffi.config --cmakedir
                    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(tvm_ffi CONFIG QUIET HINTS "${folder}")
    if(NOT tvm_ffi_FOUND)
      message(FATAL_ERROR "${name} is bound to TVM FFI, and ${Python_EXECUTABLE} does not have it. "
                          "Install apache-tvm-ffi there, or set Python_EXECUTABLE.")
    endif()
  endif()
  _tilec_add_binding(${name}_tvm_ffi ${name} "${directory}" tvm_ffi::shared)
endfunction()
