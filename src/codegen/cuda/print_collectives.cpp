#include <algorithm>

#include "codegen/common/spelling.hpp"
#include "codegen/cuda/printer.hpp"
#include "codegen/cuda/steps.hpp"
#include "ir/access.hpp"

namespace tilec::codegen::cuda {

using ir::Op;
using ir::OpKind;
using ir::Value;

void Printer::print_conversion(const Op& op) {
  const Value* source = op.operands[0];
  const Value* result = op.result();
  const Layout from = plan_.layout(source);
  const Layout to = plan_.layout(result);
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
  const Exchange exchange = exchange_of(plan_, op);
  const int rounds = 1 << (from.bits - exchange.window_bits);
  const int window = 1 << exchange.window_bits;
  const std::string memory = names.fresh("exchange");
  const std::string round = rounds > 1 ? names.fresh("round") : "";
  const auto move = [&](const Layout& layout, const std::string& array, bool writes) {
    for_each_register(layout, 1 << exchange.run, [&](const Cursor& cursor) {
      const auto images = [&](const Bits& bits, int skipped) {
        std::vector<unsigned> all(bits.size());
        for (size_t i = skipped; i < bits.size(); ++i)
          all[i] = bits[i] == kNoBit ? 0 : exchange.addresses[bits[i]];
        return all;
      };
      std::vector<std::string> terms = {linear_text("thread", images(layout.threads, 0)),
                                        linear_text("r", images(cursor, exchange.run))};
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
               writes ? "gpu::write<" : "gpu::read<", 1 << exchange.run, ">(",
               writes ? address : registers, ", ", writes ? registers : address, ");");
    });
  };
  out.line("auto* ", memory, " = reinterpret_cast<", type_text(op.result()->dtype()), "*>(",
           memory_of(op), ");");
  if (rounds > 1) {
    out.open("TILEC_FOR(", round, ", ", rounds, ')');
    out.line("if (", round, " > 0) ", kBarrier, ';');
  }
  move(from, source, true);
  out.line(kBarrier, ';');
  move(plan_.layout(op.result()), target, false);
  if (rounds > 1) out.close();
}

std::string Printer::collective_call(const Op& op) const {
  const Value* tile = op.operands[0];
  if (op.kind == OpKind::Reduce) {
    const Meeting meeting = meeting_of(plan_, op);
    const auto simple = ir::simple_combiner(op);
    const bool symmetric = simple && ir::has_trait(*simple, ir::Commutative);
    return cat("Block::reduce<", meeting.registers, ", ", meeting.threads,
               symmetric ? ", true" : ", false", meeting.batch > 1 ? cat(", ", meeting.batch) : "",
               '>');
  }
  const Layout layout = plan_.layout(tile);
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
  const Layout layout = plan_.layout(first);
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
    out.line(type, ' ', combined, '[', plan_.layout(op.result()).register_count(), "];");
  }

  out.open(collective_call(op), '(', reduces ? combined + ", " : "", items, ", [&](", type,
           " left, ", type, " right)");
  std::vector<std::string> arguments;
  for (size_t i = 0; i < 2 * count; ++i)
    arguments.push_back(member(i < count ? "left" : "right", i % count));
  const std::string yielded = join(print_combiner(op.region(), arguments));
  out.line("return ", count == 1 ? yielded : cat(type, '{', yielded, '}'), ';');
  out.close(plan_.places.contains(&op) ? cat(", ", memory_of(op), ");") : ");");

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
  if (const Op* load = direct_load(plan_, op)) {
    const std::string box = window(*load, false);
    out.line("gpu::copy_box<", plan_.threads, ", ", row_axis(*load), ">(", text(op.result()), ", ",
             box, ", ", text(ir::Access(*load).padding()), ");");
  } else {
    stage_registers(op);
  }
  if (plan_.tier == Tier::Hopper) out.line("gpu::fence_for_async();");
}

void Printer::stage_registers(const Op& op) {
  const Value* source = op.operands[0];
  const SharedTile tile = SharedTile::of(op.result());
  const Layout layout = plan_.layout(source);
  const int run =
      layout.run(bits_for(std::min<int64_t>(tile.width, kVectorBytes / ir::byte_size(tile.dtype))));
  const std::string array = array_of(source);
  const std::string& name = text(op.result());
  const Bits rows = axis_bits({tile.height, tile.width}, 0);
  const Bits columns = axis_bits({tile.height, tile.width}, 1);
  const std::string first = leader(layout);
  for_each_register(layout, 1 << run, [&](const Cursor& cursor) {
    Cursor start = cursor;
    std::fill_n(start.begin(), std::min<size_t>(start.size(), run), kNoBit);
    out.line(first.empty() ? "" : cat("if (", first, ") "), name, ".store<", 1 << run, ">(",
             coordinate(source, rows, start), ", ", coordinate(source, columns, start), ", ",
             cursor.empty() ? array : array + " + r", ");");
  });
}

void Printer::print_product(const Op& op) {
  using Unit = Product::Unit;
  constexpr std::array kUnits = {"Scalar", "Warp", "Warpgroup"};
  const Product& product = plan_.products.at(&op);
  const Value* addend = op.operands[2];
  const bool from_zero = product.unit == Unit::Warpgroup &&
                         addend->constant() == ir::Scalar::of_int(addend->dtype(), 0);
  if (product.target == nullptr) {
    bind(op.result(), declare(op.result(), from_zero ? nullptr : addend));
  } else {
    if (product.target != addend) assign(product.target, addend);
    bind(op.result(), text(product.target));
  }
  const auto factor = [&](size_t i) {
    const Value* operand = op.operands[i];
    if (!plan_.shared.contains(operand)) return array_of(operand);
    const bool transposed = shared_source(operand) != operand;
    return cat(transposed == (i == 1) ? "gpu::k_major(" : "gpu::mn_major(",
               text(shared_source(operand)), ')');
  };
  std::vector<int64_t> sizes = {product.m, product.n, product.k, product.split_m, product.split_n};
  if (product.unit == Unit::Scalar) sizes.push_back(product.run);
  if (product.batch > 1) sizes.push_back(product.batch);
  const std::string a = factor(0);
  out.line("gpu::", kUnits[static_cast<size_t>(product.unit)], "Product<", join(sizes),
           ">::", from_zero ? "set(" : "add(", text(op.result()), ", ", a, ", ", factor(1), ");");
}

}  // namespace tilec::codegen::cuda
