# Each sample is also a project of its own, to build against an installed tilec.
add_compile_options(-Wall -Wextra $<$<BOOL:${TILEC_WERROR}>:-Werror>)
foreach(sample IN ITEMS vector_add softmax matmul attention particles raycast cholesky fft_filter mlp)
  add_subdirectory(${sample})
  add_test(NAME sample.${sample} COMMAND ${sample}_demo)
endforeach()

add_subdirectory(llm) # tests/package/test_llm.py gives it weights

_tilec_find_nvcc(nvcc)
if(nvcc)
  add_subdirectory(cuda_graph)
  add_test(NAME sample.cuda_graph COMMAND cuda_graph_demo)
  set_tests_properties(sample.cuda_graph PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endif()

find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_subdirectory(mpi)
  add_test(NAME sample.mpi
           COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:mpi_demo>)
  # The ranks stay on this machine, even if it has fewer cores.
  set_tests_properties(sample.mpi PROPERTIES TIMEOUT 120 ENVIRONMENT
    "HYDRA_IFACE=lo;UCX_TLS=self,sm;OMPI_MCA_rmaps_base_oversubscribe=1")
endif()
