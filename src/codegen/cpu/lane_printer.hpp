#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_set>

#include "analysis/divergence.hpp"
#include "codegen/common/body_printer.hpp"
#include "codegen/cpu/terms.hpp"

namespace tilec::codegen::cpu {

/// Prints the scalar part of a kernel whose lanes are split: ids, accesses, reports and lane loops.
/// A lane loop takes a vector of lanes a trip if it has `lane_bytes`, with masks for the paths they
/// differ on.
class LanePrinter : public BodyPrinter {
 public:
  LanePrinter(Writer& writer, const ir::Kernel& kernel);
  using BodyPrinter::print;

  std::vector<Diagnostic> remarks;

 protected:
  void print(ir::Op& op) override;
  std::optional<std::string> expression(const ir::Op& op) override;
  std::string declare(const ir::Value* like, const ir::Value* initial) override;
  void assign(const ir::Value* variable, const ir::Value* value) override;
  void print_function(const ir::Function& function, std::string_view qualifiers,
                      std::vector<std::string> parameters) override;
  std::vector<std::string> call_context() const override;
  std::string parameter_type(const ir::Value* value) const override;

  Term term(const ir::Value* value) const { return {text(value), varies(value)}; }
  void define_term(const ir::Value* value, const Term& term);
  /// Says which path was taken, once for each Python line.
  void remark(const ir::Op& op, const std::string& message, std::vector<std::string> notes = {});
  /// Stands before and after an access that has a memory order.
  void print_fence(const ir::Op& op);

  /// The expression of a pure operation whose result is a vector.
  virtual Term vector_term(const ir::Op& op);
  /// Between these two, what varies in the region is a vector.
  void start_vectors(const ir::Region& region, const ir::Values& varying, Group counter);
  void end_vectors();

  /// Prints the kernel's body, once for each row if it goes by rows.
  void print_rows();

  const ir::Kernel& kernel;
  const int rows;  ///< as `row_rank` gives
  Group group;
  std::string shared_lock;  ///< the Lock of the ShareLock that is being printed
  std::unordered_map<int, std::string> thread_ids;  ///< for each axis, the table of the lanes' ids

 private:
  bool varies(const ir::Value* value) const { return divergence_ && divergence_->varies(value); }
  Terms terms(const ir::Values& values) const;
  void print_lane_loop(ir::Op& loop);
  void open_vector_loop(ir::Op& loop);
  void print_varying(const ir::Op& op);
  /// Leaves the block unless the condition holds in every active element.
  void print_assertion(const ir::Op& op);
  void print_printf(const ir::Op& op);
  void print_access(const ir::Op& op);
  /// Says whether the access is one of a vector's components, which the first of them prints.
  bool print_components(const ir::Op& op);
  /// The tilec::cpu::IndexRuns of a read's or a sum's last index, if only that is a vector and no
  /// ramp.
  std::string runs_of(const ir::Op& access, const ir::Values& indices);
  /// The Lock that an atomic operation is passed, or a new one; and its end, unless it is passed
  /// on.
  const std::string& open_lock();
  void close_lock(const ir::Op& atomic);
  void print_divergent_branch(const ir::Op& op);
  void print_divergent_loop(ir::Op& op);
  void advance_index(const ir::Loop& loop);

  std::set<std::string> remarked_;
  std::unordered_set<const ir::Value*> indices_;  ///< and the other operands of accesses
  std::string lane_ = "0";
  std::string lock_;
  int components_left_ = 0;
  /// For an index and a mask, the name of its IndexRuns, and where that is in scope.
  std::map<std::pair<const ir::Value*, std::string>, std::pair<const ir::Region*, std::string>>
      runs_;
  std::unique_ptr<analysis::Divergence> divergence_;  ///< set in a loop over vectors
  std::unordered_set<const ir::Value*>
      operands_;  ///< of its element-wise operations, from the same region
};

}  // namespace tilec::codegen::cpu
