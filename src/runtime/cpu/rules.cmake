# Kernels round after each operation, and honour NaN and infinities. They read neither errno nor
# the flags of exceptions. g++ 12's vectoriser would fuse operations whatever it is told.
function(_tilec_round_exactly target)
  set(flags -fno-fast-math -ffp-contract=off -fno-tree-vectorize -fno-math-errno -fno-trapping-math)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# What any launch on the CPU needs.
function(_tilec_add_cpu_runtime target directory)
  find_package(Threads REQUIRED)
  foreach(part atomics box grid isa launch pool)
    target_sources(${target} PRIVATE "${directory}/tilec_runtime/cpu/${part}.cpp")
  endforeach()
  target_link_libraries(${target} PRIVATE ${CMAKE_THREAD_LIBS_INIT}) # no target for an export to find
endfunction()

# Adds the CPU's entry points and runtime to the library `name`. On x86-64, the kernels and the
# matrix products are compiled for three instruction sets, as isa.hpp describes.
function(_tilec_add_cpu name directory parts)
  _tilec_parts(vector_sources "${directory}/${name}_cpu" cpp ${parts})
  list(APPEND vector_sources "${directory}/tilec_runtime/cpu/matmul.cpp")
  target_sources(${name} PRIVATE ${vector_sources})
  _tilec_add_cpu_runtime(${name} "${directory}")
  _tilec_round_exactly(${name})

  option(TILEC_CPU_DISPATCH "Build kernels for AVX2 and AVX-512 too, and choose at run time" ON)
  if(NOT TILEC_CPU_DISPATCH OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    return()
  endif()
  target_compile_definitions(${name} PRIVATE TILEC_CPU_DISPATCH)
  set(declaration "^TILEC_ISA.([a-z0-9_]+), ([a-z0-9_]+), \"(-[^\"]+)\"")
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/instruction_sets.h" rows REGEX "${declaration}")
  set(baseline_flags "")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "${declaration}" row "${row}")
    set(isa ${CMAKE_MATCH_1})
    string(REPLACE " " ";" own_flags "${CMAKE_MATCH_3}")
    set(${isa}_flags ${${CMAKE_MATCH_2}_flags} ${own_flags})
    add_library(${name}_${isa} OBJECT ${vector_sources})
    _tilec_configure(${name}_${isa} ${name} "${directory}")
    target_compile_definitions(${name}_${isa} PRIVATE TILEC_CPU_VARIANT=${isa})
    _tilec_round_exactly(${name}_${isa})
    target_compile_options(${name}_${isa} PRIVATE ${${isa}_flags})
    set_target_properties(${name}_${isa} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_${isa}>)
  endforeach()
endfunction()
