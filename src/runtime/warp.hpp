// The names of Warp's C++ that a `wp.func_native` snippet can use.
#ifndef TILEC_WARP_HPP
#define TILEC_WARP_HPP

#include "warp/mesh.hpp"
#include "warp/sampling.hpp"
#include "warp/tile.hpp"
#include "warp/values.hpp"

#endif
