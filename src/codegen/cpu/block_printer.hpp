#pragma once

#include "codegen/cpu/loop_printer.hpp"

namespace tilec::codegen::cpu {

/// Prints all that a block does, as its passes have decided.
class BlockPrinter : public LoopPrinter {
 public:
  using LoopPrinter::LoopPrinter;

  /// The parameters must have their texts.
  void print_body();
  int64_t scratch_bytes() const { return kernel.body->ops.front()->attributes.bytes; }

 private:
  using LanePrinter::print;
  void print(ir::Op& op) override;
  std::string declare(const ir::Value* like, const ir::Value* initial) override;
  void assign(const ir::Value* variable, const ir::Value* value) override;

  std::string pointer(ir::DType dtype, int64_t offset) const;
  /// Names the memory of an operation's result, and fills it with `initial` unless that is there.
  Layout place_result(const ir::Op& op, const ir::Value* initial = nullptr);
  void print_tile_operation(const ir::Op& op);
  void print_scalar_of_tile(const ir::Op& op);
  void print_indexed_access(const ir::Op& op);
  std::string declare_box(const ir::Op& op);
  void print_load(const ir::Op& op);
  void print_store(const ir::Op& op);

  // These are in print_products.cpp.
  void print_product(const ir::Op& op);
  void print_fused_product(const ir::Op& op, const Index& batch, const std::string& c);
  void begin_narrow_product(const ir::Op& op, const std::string& c, const std::string& packed);
  /// These two stand around a loop, for the products that accumulate in it.
  void open_for(const ir::Loop& loop) override;
  void finish_products(const ir::Op& loop);
  std::string matrix(const ir::Value* tile, const Index& batch) const;
  std::string is_in_array(const ir::Value* tile) const;
  std::string is_dense(const ir::Op& product) const;
  std::string packing_room(const ir::Op& product) const;

  // These are in collectives.cpp.
  void print_collective(const ir::Op& op);
  void print_row_reduction(const ir::Op& op, const Layout& result);
  void print_line(const ir::Op& op, const Index& line, const std::vector<Layout>& results);

  std::unordered_map<int64_t, std::string> buffers_;  ///< the latest name of each offset
  std::unordered_map<const ir::Op*, std::string> product_objects_;  ///< the names of their objects
};

}  // namespace tilec::codegen::cpu
