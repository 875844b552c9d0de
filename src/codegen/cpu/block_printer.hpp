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
  using LoopPrinter::print;
  void print(ir::Op& op) override;

  std::string pointer(ir::DType dtype, int64_t offset) const;
  void declare_buffer(const ir::Op& op);
  void print_scalar_of_tile(const ir::Op& op);
  std::string declare_box(const ir::Value* array, const ir::Values& offsets, const ir::Type& tile);
  void print_load(const ir::Op& op);
  void print_store(const ir::Op& op);

  // These are in print_products.cpp.
  void print_product(const ir::Op& op);
  void print_fused_product(const ir::Op& op, const std::string& batch, const std::string& c);
  void print_plain_product(const ir::Op& op, const std::string& batch, const std::string& c);
  void begin_narrow_product(const ir::Op& op, const std::string& c, const std::string& packed);
  /// These two stand around a loop, for the products that accumulate in it.
  void open_for(const ir::Loop& loop) override;
  void finish_products(const ir::Op& loop);
  std::string matrix(const ir::Value* tile, const std::string& batch) const;
  std::string is_in_array(const ir::Value* tile) const;
  std::string outlast_loop(const ir::Op& product) const;
  std::string is_dense(const ir::Op& product) const;
  std::string packing_room(const ir::Op& product) const;

  std::unordered_map<const ir::Op*, std::string> product_objects_;  ///< the names of their objects
};

}  // namespace tilec::codegen::cpu
