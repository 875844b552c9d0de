// What a whole block does to its buffers, for the kernels that factor, solve, transform or sort.
#ifndef TILEC_CUDA_ROUTINES_HPP
#define TILEC_CUDA_ROUTINES_HPP

#include "fourier.hpp"
#include "sort.hpp"
#include "triangles.hpp"

#endif
