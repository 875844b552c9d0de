# Adds the CPU's entry points and runtime to the library `name`.
function(_tilec_add_cpu name directory)
  find_package(Threads REQUIRED)
  target_sources(${name} PRIVATE "${directory}/${name}_cpu.cpp"
                                 "${directory}/tilec_runtime/cpu/launch.cpp" "${directory}/tilec_runtime/cpu/pool.cpp")
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()
