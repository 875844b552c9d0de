#pragma once

#include "codegen/cpu/loop_printer.hpp"
#include "codegen/cpu/scratch.hpp"

namespace tilec::codegen::cpu {

/// Prints all that a block does, and lays out its scratch memory on the way.
class BlockPrinter : public LoopPrinter {
 public:
  using LoopPrinter::LoopPrinter;

  /// The parameters must have their texts.
  void print_body();
  int64_t scratch_bytes() const { return scratch_.size(); }

 private:
  using LanePrinter::print;
  void print(ir::Op& op) override;
  std::string declare(const ir::Value* like, const ir::Value* initial) override;
  void assign(const ir::Value* variable, const ir::Value* value) override;

  std::string pointer(ir::DType dtype, int64_t offset) const;
  /// Gives the result of an operation its memory: its donor's, or a new buffer.
  Layout place_result(const ir::Op& op);
  void print_tile_operation(const ir::Op& op);
  void print_scalar_of_tile(const ir::Op& op);
  void print_indexed_access(const ir::Op& op);
  std::string declare_box(const ir::Op& op);
  void print_load(const ir::Op& op);
  void print_store(const ir::Op& op);
  void print_matmul(const ir::Op& op);

  // These are in collectives.cpp.
  void print_collective(const ir::Op& op);
  void print_row_reduction(const ir::Op& op, const ir::Scalar& identity, const Layout& result);
  void print_line(const ir::Op& op, const Index& line, const std::vector<Layout>& results);

  Scratch scratch_;
  std::unordered_map<std::string, int64_t> buffers_;  ///< the offset of each named buffer
};

}  // namespace tilec::codegen::cpu
