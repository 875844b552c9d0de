# Each sample is also a project of its own, to build against an installed tilec.
foreach(sample IN ITEMS vector_add softmax matmul attention)
  add_subdirectory(${sample})
  add_test(NAME sample.${sample} COMMAND ${sample}_demo)
endforeach()
