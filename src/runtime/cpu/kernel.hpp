// All that generated C++ includes.
#ifndef TILEC_CPU_KERNEL_HPP
#define TILEC_CPU_KERNEL_HPP

#include <stdio.h>

#include "../check.hpp"
#include "../overlap.hpp"
#include "box.hpp"
#include "grid.hpp"
#include "isa.hpp"
#include "launch.hpp"
#include "matmul.hpp"
#include "narrow_product.hpp"
#include "pool.hpp"
#include "streamed_product.hpp"
#include "vec_columns.hpp"
#include "vec_math.hpp"
#include "vec_runs.hpp"

#endif
