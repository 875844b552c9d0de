#pragma once

#include <map>

#include "frontend/eval/object.hpp"
#include "ir/kernel.hpp"

namespace tilec::cutile {

/// What is assumed of a parameter that the signature leaves out. It starts as a float32 scalar.
struct Guess {
  ir::Type type = ir::Type::scalar(ir::DType::F32);
  bool kind_known = false;
  bool rank_known = false;
  bool dtype_known = false;
};

/// Thrown when a use corrects a guess: the kernel is then evaluated again from the start. Each
/// part of each guess is corrected at most once, so this ends.
struct Restart {};

/// Learns the types of the parameters from their uses. Every function does nothing for a value
/// that does not come from a guessed parameter.
class Inference {
 public:
  /// Forgets the values of the last evaluation, and keeps what was learnt.
  void begin() { bound_.clear(); }
  Guess& guess(const std::string& parameter) { return guesses_[parameter]; }
  void bind(const ir::Value* value, const std::string& parameter) {
    bound_[value] = &guess(parameter);
  }

  /// `rank` is negative if the use does not tell it.
  void used_as_array(const eval::Object& object, int rank = -1);
  void used_as_list(const eval::Object& object);
  void used_as(const eval::Object& object, ir::DType dtype, bool scalars_only = false);

  /// After an error: tries one more axis for the last array whose rank no use has told.
  bool widen();

 private:
  Guess* source_of(const ir::Value* value) const;

  std::map<std::string, Guess> guesses_;
  std::unordered_map<const ir::Value*, Guess*> bound_;
  Guess* last_without_rank_ = nullptr;
};

}  // namespace tilec::cutile
