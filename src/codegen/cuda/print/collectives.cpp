#include <algorithm>

#include "codegen/common/spelling.hpp"
#include "codegen/cuda/analysis/products.hpp"
#include "codegen/cuda/print/printer.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

/// How many of the lowest bits of a tile's index are a vector, in registers and in shared memory.
int row_run(const Value* tile, const Layout& layout) {
  return layout.run(bits_for(
      std::min<int64_t>(SharedTile::of(tile).width, kVectorBytes / ir::byte_size(tile->dtype()))));
}

}  // namespace

void Printer::print_conversion(const Op& op) {
  mention(op);
  const Value* source = op.operands[0];
  const Value* result = op.result();
  const Layout from = layout_of(source);
  const Layout to = layout_of(result);
  const auto lanes = trades(from, to);
  if (!lanes) {
    const std::string array = array_of(source);
    bind(result, declare(result, nullptr));
    return print_exchange(op, from, array, text(result));
  }
  // Each element starts in the register that its lane's trades will leave right.
  Bits swapped(from.bits);
  for (int bit = 0; bit < from.bits; ++bit) swapped[bit] = bit;
  for (const int lane : *lanes) swapped[from.threads[lane]] = to.threads[lane];
  define_tile(result,
              [&](const Cursor& cursor) { return element(source, mapped(cursor, swapped)); });
  for (const int lane : *lanes)
    out.line("gpu::trade<", 1 << position_of(to.registers(), from.threads[lane]), ", ", 1 << lane,
             ">(", text(result), ");");
}

void Printer::print_exchange(const Op& op, const Layout& from, const std::string& source,
                             const std::string& target) {
  const Exchange exchange = exchange_of(kernel_, op);
  const int rounds = 1 << (from.bits - exchange.window_bits);
  const int window = 1 << exchange.window_bits;
  const std::string memory = names.fresh("exchange");
  const std::string round = rounds > 1 ? names.fresh("round") : "";
  const auto move = [&](const Layout& layout, const std::string& array, bool writes) {
    const int run = layout.register_count() > 1 ? exchange.run : 0;
    for_each_register(layout, 1 << run, [&](const Cursor& cursor) {
      const auto images = [&](const Bits& bits, int skipped) {
        std::vector<unsigned> all(bits.size());
        for (size_t i = skipped; i < bits.size(); ++i)
          all[i] = bits[i] == kNoBit ? 0 : exchange.addresses[bits[i]];
        return all;
      };
      std::vector<std::string> terms = {linear_text("thread", images(layout.threads, 0)),
                                        linear_text("r", images(cursor, run))};
      std::erase(terms, "");
      std::string place = terms.empty() ? "0" : operand_text(join(terms, " ^ ", operand_text));
      std::vector<std::string> tests = {writes ? leader(layout) : ""};
      if (rounds > 1) {
        tests.push_back(cat(place, " / ", window, " == ", round));
        place = cat(place, " % ", window);
      }
      std::erase(tests, "");
      const std::string registers = cursor.empty() ? array : array + " + r";
      const std::string address = cat(memory, " + ", place);
      out.line(tests.empty() ? "" : cat("if (", join(tests, " && "), ") "),
               writes ? "gpu::write<" : "gpu::read<", 1 << run, ">(", writes ? address : registers,
               ", ", writes ? registers : address, ");");
    });
  };
  out.line("auto* ", memory, " = reinterpret_cast<", type_text(op.result()->dtype()), "*>(",
           memory_of(op), ");");
  if (rounds > 1) {
    out.open("TILEC_FOR(", round, ", ", rounds, ')');
    out.line("if (", round, " > 0) ", kBarrier);
  }
  move(from, source, true);
  out.line(kBarrier);
  move(layout_of(op.result()), target, false);
  if (rounds > 1) out.close();
}

std::string Printer::collective_call(const Op& op) const {
  const Value* tile = op.operands[0];
  if (op.kind == OpKind::Reduce) {
    const Reduction reduction = reduction_of(kernel_, op);
    const auto simple = ir::simple_combiner(op);
    const bool symmetric = simple && ir::has_trait(*simple, ir::Commutative);
    return cat("Block::reduce<", reduction.registers, ", ", reduction.threads,
               symmetric ? ", true" : ", false",
               reduction.batch > 1 ? cat(", ", reduction.batch) : "", '>');
  }
  const Layout layout = layout_of(tile);
  std::string call = cat("Block::scan<", op.attributes.reverse ? "true" : "false");
  for (const int bit : axis_bits(tile->shape(), op.attributes.axis)) {
    const int thread = position_of(layout.threads, bit);
    call += thread != kNoBit
                ? cat(", gpu::kThreadBit<", thread, '>')
                : cat(", gpu::kRegisterBit<", position_of(layout.registers(), bit), '>');
  }
  return call + '>';
}

/// Several tiles are combined as one tile of structs.
void Printer::print_collective(const Op& op) {
  const size_t count = op.operands.size();
  const Value* first = op.operands[0];
  const Layout layout = layout_of(first);
  const bool reduces = op.kind == OpKind::Reduce;
  const auto member = [&](const std::string& item, size_t i) {
    return count == 1 ? item : cat(item, ".part", i);
  };
  const std::string type = count == 1 ? type_text(first->dtype()) : names.fresh("Item");
  std::string items;
  if (count == 1) {
    items = reduces ? array_of(first) : declare(op.result(), first);
  } else {
    out.open("struct ", type);
    for (size_t i = 0; i < count; ++i)
      out.line(type_text(op.operands[i]->dtype()), " part", i, ';');
    out.close(";");
    items = names.fresh("items");
    out.line(type, ' ', items, '[', layout.register_count(), "];");
    fill(items, layout, [&](const Cursor& cursor) {
      return cat('{',
                 join(op.operands, ", ", [&](const Value* tile) { return element(tile, cursor); }),
                 '}');
    });
  }
  const bool is_result = count == 1 && op.result()->rank() > 0;
  std::string combined = items;
  if (reduces) {
    combined = is_result ? fresh_name(op.result()) : names.fresh("reduced");
    out.line(type, ' ', combined, '[', layout_of(op.result()).register_count(), "];");
  }

  out.open(collective_call(op), '(', reduces ? combined + ", " : "", items, ", [&](", type,
           " left, ", type, " right)");
  std::vector<std::string> arguments;
  for (size_t i = 0; i < 2 * count; ++i)
    arguments.push_back(member(i < count ? "left" : "right", i % count));
  const std::string yielded = join(print_combiner(op.region(), arguments));
  out.line("return ", count == 1 ? yielded : cat(type, '{', yielded, '}'), ';');
  out.close(op.attributes.bytes > 0 ? cat(", ", memory_of(op), ");") : ");");

  if (is_result) return bind(op.result(), combined);
  for (size_t i = 0; i < count; ++i) {
    if (use_count(op.result(i)) == 0) continue;
    define_tile(op.result(i), [&](const Cursor& cursor) {
      return member(combined + (cursor.empty() ? "[0]" : "[r]"), i);
    });
  }
}

void Printer::print_staging(const Op& op) {
  mention(op);
  bind(op.result(), names.fresh(op.result()->name.empty() ? "factor" : op.result()->name));
  out.line("const ", shared_type(SharedTile::of(op.result())), ' ', text(op.result()), '{',
           memory_of(op), "};");
  if (op.kind == OpKind::Load) {
    const std::string box = window(op, false);
    out.line("gpu::copy_box<", gpu_.threads, ", ", row_axis(op.result()->shape()), ">(",
             text(op.result()), ", ", box, ", ", text(ir::Access(op).padding()), ");");
  } else {
    stage_registers(op);
  }
}

void Printer::for_each_run(const Value* tile, int run,
                           const std::function<void(const Cursor&, const std::string&)>& body) {
  const auto [rows, columns] = SharedTile::of(tile).axes();
  for_each_register(layout_of(tile), 1 << run, [&](const Cursor& cursor) {
    Cursor start = cursor;
    std::fill_n(start.begin(), std::min<size_t>(start.size(), run), kNoBit);
    body(cursor, cat(coordinate(layout_of(tile), rows, start), ", ",
                     coordinate(layout_of(tile), columns, start)));
  });
}

void Printer::stage_registers(const Op& op) {
  const Value* source = op.operands[0];
  const int run = row_run(source, layout_of(source));
  const std::string array = array_of(source);
  if (const auto access = matrix_access(kernel_, source); access && gpu_.tier == ir::Tier::Hopper)
    return move_matrices("write", source, array, op.result(), *access);
  const std::string first = leader(layout_of(source));
  for_each_run(source, run, [&](const Cursor& cursor, const std::string& place) {
    out.line(first.empty() ? "" : cat("if (", first, ") "), text(op.result()), ".store<", 1 << run,
             ">(", place, ", ", cursor.empty() ? array : array + " + r", ");");
  });
}

void Printer::move_matrices(std::string_view verb, const Value* tile, const std::string& array,
                            const Value* shared, const MatrixAccess& access) {
  constexpr int kRegisterBits = 3;
  const auto [rows, columns] = SharedTile::of(tile).axes();
  const std::string own = names.fresh("own");
  out.line("const unsigned ", own, " = ", text(shared), ".offset(",
           coordinate(access.rows, rows, {}), ", ", coordinate(access.rows, columns, {}), ");");
  for_each_register(layout_of(tile), 1 << kRegisterBits, [&](Cursor cursor) {
    std::fill_n(cursor.begin(), std::min<size_t>(cursor.size(), kRegisterBits), kNoBit);
    out.line("gpu::", verb, "_matrices<", access.transposed ? "true" : "false", ">(", array,
             cursor.empty() ? "" : " + r", ", ", text(shared), ".at(", own, ", ",
             subscript(rows, cursor), ", ", subscript(columns, cursor), "));");
  });
}

void Printer::print_from_shared(const Op& op) {
  const Value* tile = op.result();
  const auto [rows, columns] = SharedTile::of(tile).axes();
  const int run = row_run(tile, layout_of(tile));
  mention(op);
  bind(tile, declare(tile, nullptr));
  if (const auto access = matrix_access(kernel_, tile))
    return move_matrices("read", tile, text(tile), op.operands[0], *access);
  const std::string own = names.fresh("own");
  out.line("const unsigned ", own, " = ", text(op.operands[0]), ".offset(",
           coordinate(layout_of(tile), rows, {}), ", ", coordinate(layout_of(tile), columns, {}),
           ");");
  for_each_register(layout_of(tile), 1 << run, [&](const Cursor& cursor) {
    out.line("gpu::read<", 1 << run, ">(", text(tile), cursor.empty() ? "" : " + r", ", ",
             text(op.operands[0]), ".at(", own, ", ", subscript(rows, cursor), ", ",
             subscript(columns, cursor), "));");
  });
}

void Printer::print_product(const Op& op) {
  mention(op);
  const Mma product = Mma::of(op);
  const Value* addend = op.operands[2];
  const bool from_zero = op.kind == OpKind::WarpgroupMma &&
                         addend->constant() == ir::Scalar::of_int(addend->dtype(), 0);
  if (op.attributes.accumulates) {
    const Value* accumulator = carried_accumulator(op);
    if (accumulator != addend) assign(accumulator, addend);
    bind(op.result(), text(accumulator));
  } else {
    bind(op.result(), declare(op.result(), from_zero ? nullptr : addend));
  }
  const auto factor = [&](size_t i) {
    const Value* operand = op.operands[i];
    if (!operand->type.is_shared()) return array_of(operand);
    const bool transposed = operand->made_by(OpKind::Permute) != nullptr;
    return cat(transposed == (i == 1) ? "gpu::k_major(" : "gpu::mn_major(", text(operand), ')');
  };
  std::vector<int64_t> sizes = {product.m, product.n, product.k, product.split_m, product.split_n};
  if (op.kind == OpKind::ScalarMma) sizes.push_back(product.run);
  if (product.batch > 1) sizes.push_back(product.batch);
  if (op.attributes.half_rows) sizes.push_back(product.m / 2);
  const std::string a = factor(0);
  const char* unit =
      op.kind == OpKind::ScalarMma ? "Scalar" : (op.kind == OpKind::WarpMma ? "Warp" : "Warpgroup");
  out.line("gpu::", unit, "Mma<", join(sizes), ">::", from_zero ? "set(" : "add(",
           text(op.result()), ", ", a, ", ", factor(1), ");");
}

}  // namespace tilec::codegen::cuda
