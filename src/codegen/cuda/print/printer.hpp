#pragma once

#include <unordered_set>

#include "codegen/common/body_printer.hpp"
#include "codegen/cuda/analysis/shared_memory.hpp"
#include "codegen/cuda/analysis/structure.hpp"

namespace tilec::codegen::cuda {

/// The runtime's type for a tile in shared memory.
std::string shared_type(const SharedTile& tile);

/// Prints the body of a variant. A tile is an array of the thread's own elements.
class Printer : public BodyPrinter {
 public:
  /// The messages of checks are added to `failures`.
  Printer(Writer& writer, const ir::Kernel& kernel, std::vector<std::string>& failures);
  using BodyPrinter::print;
  /// Gives a parameter its variable, unless only the launch reads it.
  void unpack(int parameter, const std::string& argument);

 private:
  /// The register that a loop is at: which bit of the tile's index each bit of `r` is.
  using Cursor = Bits;

  // printer.cpp: tiles in registers
  void print(ir::Op& op) override;
  std::optional<std::string> expression(const ir::Op& op) override;
  std::string declare(const ir::Value* like, const ir::Value* initial) override;
  void assign(const ir::Value* variable, const ir::Value* value) override;
  Layout layout_of(const ir::Value* value) const { return cuda::layout_of(kernel_, value); }
  void print_part(const ir::Op& op);
  void print_pairs(const ir::Op& op);
  bool is_written_in_place(const ir::Op& op) const;
  std::string element(const ir::Value* value, const Cursor& cursor);
  std::string computed(const ir::Op& op, const Cursor& cursor);
  static std::string coordinate(const Layout& layout, const Bits& bits, const Cursor& cursor);
  /// The number that these bits of the index make, as far as the cursor gives them.
  static std::string subscript(const Bits& bits, const Cursor& cursor);
  void for_each_register(const Layout& layout, int step,
                         const std::function<void(const Cursor&)>& body);
  void fill(const std::string& array, const Layout& layout,
            const std::function<std::string(const Cursor&)>& each);
  /// Declares a value, which `each` gives element by element.
  void define_tile(const ir::Value* value, const std::function<std::string(const Cursor&)>& each);
  /// The name of an array with the tile's elements, made now if there is none.
  std::string array_of(const ir::Value* tile);
  /// The test for the first of the threads that hold the same elements, or nothing.
  static std::string leader(const Layout& layout);
  std::string memory_of(const ir::Op& op) const;

  // memory.cpp
  void print_alloc(const ir::Op& op);
  /// Declares the runtime's view of a Load's or a Store's box, and gives its name.
  std::string window(const ir::Op& op, bool aligned);
  void print_box(const ir::Op& op);
  void print_runs(const ir::Op& op);
  void print_indexed(const ir::Op& op);
  std::string indexed_text(const ir::Op& op, const Cursor& cursor);
  void print_report(const ir::Op& op);
  void print_assert(const ir::Op& op);

  // collectives.cpp
  void print_conversion(const ir::Op& op);
  void print_exchange(const ir::Op& op, const Layout& from, const std::string& source,
                      const std::string& target);
  void print_collective(const ir::Op& op);
  std::string collective_call(const ir::Op& op) const;
  void print_staging(const ir::Op& op);
  void stage_registers(const ir::Op& op);
  /// Calls `body` with the row and the column at which each run of a thread's elements starts.
  void for_each_run(const ir::Value* tile, int run,
                    const std::function<void(const Cursor&, const std::string&)>& body);
  /// Reads or writes the `array` of a tile's registers, from or to its place in shared memory.
  void move_matrices(std::string_view verb, const ir::Value* tile, const std::string& array,
                     const ir::Value* shared, const MatrixAccess& access);
  void print_from_shared(const ir::Op& op);
  void print_product(const ir::Op& op);

  // pipelines.cpp
  void print_gpu(const ir::Op& op);
  void print_pipeline(const ir::Op& op);
  void print_producer(const ir::Op& op);
  void print_copy(const ir::Op& op);
  void print_async_gather(const ir::Op& op);

  static constexpr std::string_view kBarrier = "Block::sync();";

  const ir::Kernel& kernel_;
  const ir::GpuVariant& gpu_;
  int64_t workspace_bytes_;
  std::vector<std::string>& failures_;
  Users users_;
  /// The tiles that have no array, and are written out wherever they are used.
  std::unordered_set<const ir::Value*> in_place_;
};

/// The XOR of `images[i]` over the set bits i of a variable, as an expression; empty for zero.
std::string linear_text(std::string_view variable, const std::vector<unsigned>& images);

}  // namespace tilec::codegen::cuda
