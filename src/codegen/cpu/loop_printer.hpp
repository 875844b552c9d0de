#pragma once

#include "codegen/cpu/lane_printer.hpp"
#include "codegen/cpu/tiles.hpp"

namespace tilec::codegen::cpu {

/// Where the elements of a tile are in memory.
struct Layout {
  std::string data;
  std::vector<std::string> strides;
  std::string offset = "0";
  std::string ahead = {};    ///< of a borrowed tile: how far on the next one probably lies
  std::string streams = {};  ///< of a store's target: what Box::write_ahead gave

  static Layout row_major(std::string data, const ir::Shape& shape);
  /// The same strides, from another element on.
  Layout from(const std::vector<std::string>& at) const;
  std::string address() const;
  std::string element() const;
};

/// Prints the loops over tiles that make_loops leaves, and their accesses to elements.
class LoopPrinter : public LanePrinter {
 public:
  using LanePrinter::LanePrinter;

 protected:
  using LanePrinter::print;
  void print(ir::Op& op) override;
  std::optional<std::string> expression(const ir::Op& op) override;
  Term vector_term(const ir::Op& op) override;

  /// Opens a loop over elements, and gives its counter.
  std::string open_counter(int64_t end);
  void close_counter();
  /// Prints the body of a loop over vectors, whose tilec::Group has this name, and gives the
  /// vectors that it yields.
  std::vector<std::string> print_vectors(const ir::Region& body, const std::string& name,
                                         bool ragged = false);

  /// Of a tile that is in memory, or a view of one.
  Layout layout(const ir::Value* tile) const;
  /// The clamped offsets of an Extract.
  Terms part_offsets(const ir::Op& op) const;

  std::unordered_map<const ir::Value*, Layout> borrowed;  ///< the tiles that may lie in an array

 private:
  /// Where an Element or a SetElement starts.
  Layout place_of(const ir::Op& op) const;
  void print_loop(const ir::Op& op);
  void print_reduction(const ir::Op& op);
  void print_nibble_function(const ir::Op& op);
  void print_write(const ir::Op& op);
  const std::string& next_counter();

  std::vector<std::string> counters_;
  size_t depth_ = 0;
};

}  // namespace tilec::codegen::cpu
