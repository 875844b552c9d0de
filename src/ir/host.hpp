#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/type.hpp"

namespace tilec::ir {

/// A dataclass, a dictionary, a list or a tuple among a host function's arguments, or a part of
/// one. C and C++ get a struct. The function has a parameter for each array and scalar in it.
struct Bundle {
  std::string name;
  std::string type = {};
  int parameter = -1;  ///< of a part that has none of its own; the first, if it is a Record
  bool is_sequence = false;
  std::vector<Bundle> parts = {};

  bool operator==(const Bundle&) const = default;
};

/// An array of a recording's state that has a name in C and C++.
struct StateArray {
  std::string name;
  DType dtype = DType::U8;
  int64_t offset = 0;  ///< in bytes
  Shape extents = {};
  Shape strides = {};

  bool operator==(const StateArray&) const = default;
};

/// The memory of a recording, which its host function takes as an array of bytes.
struct State {
  std::string file;  ///< has its first contents
  int64_t size = 0;
  int64_t layout = 0;  ///< tells its files from those of other recordings
  std::vector<StateArray> arrays = {};

  bool operator==(const State&) const = default;
};

/// What a host function has beyond a kernel. Its body launches kernels, and its `requirements` plan
/// a call: they make the checks, and tell the sizes of the temporaries and the shapes of the
/// results.
struct Host {
  std::vector<Bundle> bundles = {};
  std::vector<int> results = {};         ///< the last parameters, by index
  std::vector<int> scalar_results = {};  ///< those that point to one number on the host
  std::vector<int> written = {};         ///< the parameters whose memory it may change
  /// For each buffer of the temporaries, the first and the last operation that needs it.
  std::vector<std::pair<int, int>> lifetimes = {};
  bool reads_back = false;  ///< it waits for the device, so a graph cannot capture it
  std::optional<State> state = {};
  bool takes_grid = false;  ///< it is a kernel's backward entry, and reads its grid as GridExtent

  bool operator==(const Host&) const = default;
};

}  // namespace tilec::ir
