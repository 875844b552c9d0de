#pragma once

#include <map>

#include "codegen/cpu/lane_printer.hpp"
#include "codegen/cpu/tiles.hpp"

namespace tilec::codegen::cpu {

/// An element of a tile, or with `across`, the loop's vector of them from there on along that axis.
struct Index {
  std::vector<std::string> at;
  int across = -1;
  /// The same element before any reshape, and the shape that it had there.
  const Index* reshaped = nullptr;
  const ir::Shape* reshaped_shape = nullptr;
};

/// Where the elements of a tile are in memory.
struct Layout {
  std::string data;
  std::vector<std::string> strides;
  std::string offset = "0";
  bool is_scalar = false;
  std::string ahead = {};    ///< of a borrowed tile: how far on the next one probably lies
  std::string streams = {};  ///< of a store's target: whether to write past the caches

  static Layout row_major(std::string data, const ir::Shape& shape);
  /// The same strides, from another element on.
  Layout from(const std::vector<std::string>& at) const;
  std::string address() const;
  /// The element at the offset. A scalar is its own only element.
  std::string element() const;
};

/// Prints loops over tiles, with the tiles that are fused into them.
class LoopPrinter : public LanePrinter {
 public:
  using LanePrinter::LanePrinter;

 protected:
  /// Runs `body` inside loops over a shape. Given the size of the largest element that it touches,
  /// the loop over a row takes vectors as far as they go.
  void print_loops(const ir::Shape& shape, int widest_bytes,
                   const std::function<void(const Index&)>& body);

  Term element(const ir::Value* tile, const Index& index);
  Terms operand_elements(const ir::Op& op, const Index& index);
  /// A vector of indices whose step is 1, from its first alone.
  Term ramp(const ir::Value* tile, const Index& index);
  /// An element of what an operation that could be fused gives, whether it is or not.
  Term compute(const ir::Op& op, const Index& index);
  void write(const Layout& to, const Index& index, const Term& value);
  /// Writes what `make` gives to every element of a tile of this shape.
  void fill(const Layout& to, const ir::Shape& shape,
            const std::function<Term(const Index&)>& make);
  void copy(const Layout& to, const ir::Value* tile);

  /// Of a tile that is in memory, or a view of one.
  Layout layout(const ir::Value* tile) const;
  /// The clamped offsets of an Extract or an Insert.
  Terms part_offsets(const ir::Op& op) const;

  std::unordered_map<const ir::Value*, Layout> borrowed;
  const ir::Op* current = nullptr;  ///< whose loops are being printed

 private:
  Term read(const Layout& from, const Index& index) const;
  Term read_kept(const ir::Value* tile, const Index& index) const;
  Term view_element(const ir::Op& op, const std::vector<int>& followed, const Index& index);
  Term regrouped_element(const ir::Op& op, const Index& index);
  const std::string& counter(size_t depth);

  std::map<std::pair<const ir::Value*, std::string>, Term> elements_;  ///< of the open loop
  std::vector<std::string> counters_;
};

}  // namespace tilec::codegen::cpu
