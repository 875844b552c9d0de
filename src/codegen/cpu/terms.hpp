#pragma once

#include "ir/ir.hpp"

// How operations on one element, or on a vector of them, are written with the CPU's runtime.

namespace tilec::codegen::cpu {

/// An expression. In a loop over vectors, one that is no vector stands for every element.
struct Term {
  std::string text;
  bool is_vector = false;
};
using Terms = std::vector<Term>;

std::vector<std::string> texts_of(const Terms& terms);

/// The counter of a loop over vectors: a tilec::Group. With no name, the loop is over scalars.
struct Group {
  std::string name = {};
  std::string active = {};  ///< the mask of the elements that take part; empty for all

  explicit operator bool() const { return !name.empty(); }
  /// The term as a vector if the loop is over vectors, and otherwise as it is.
  std::string spread(const Term& term) const;
  /// The active elements for which `condition` holds.
  std::string where(const Term& condition) const;
};

/// Whether a loop of this many trips divides into vectors.
constexpr bool fills_vectors(int64_t extent) { return extent % 4 == 0; }

/// Whether a row is taken as vectors at all, and whether the last of them may then be partial.
constexpr bool takes_vectors(int64_t extent) { return extent >= 4; }
constexpr bool is_ragged(int64_t extent) { return extent % 16 != 0 && extent != 8 && extent != 4; }

/// The template arguments of a loop over vectors whose largest element has this size.
std::string loop_arguments(int widest_bytes, int64_t extent);

/// Whether the runtime has the operation for vectors, under the same spelling as for scalars.
bool has_vector_form(const ir::Op& op);
Term elementwise_term(const ir::Op& op, const Terms& operands, const Group& group);

/// Where the indices start among the operands of a Gather, a Scatter or an Atomic.
constexpr int kFirstIndex = 3;

/// A Gather, Scatter or Atomic. Unless its result `is_used`, the text is a statement without its
/// semicolon. `lock` names a tilec::cpu::Lock that the atomics of a loop share, if there is one.
Term access_term(const ir::Op& op, const Terms& operands, const Group& group, bool is_used,
                 const std::string& lock = "");

}  // namespace tilec::codegen::cpu
