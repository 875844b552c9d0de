#pragma once

#include <compare>
#include <optional>

namespace tilec::frontend {

/// A release of a dialect's own package, such as Warp 1.20.
struct Release {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Release&) const = default;
};

/// Whose meaning applies where a dialect's releases differ. With none chosen, it is that of
/// Warp 1.17 or cuTile 1.6, and a line that means something else in the newest gets a warning.
struct DialectVersions {
  std::optional<Release> warp;
  std::optional<Release> cutile;
};

}  // namespace tilec::frontend
