#include <algorithm>
#include <utility>

#include "frontend/cutile/operands.hpp"
#include "frontend/eval/format.hpp"

namespace tilec::cutile {
namespace {

/// Turns text and tiles into Print operations, as few as it can: blocks print concurrently, and
/// only one Print is sure to stay in one piece.
class Printer {
 public:
  explicit Printer(ir::Builder build) : build_(std::move(build)) {}

  void add_text(std::string_view text) {
    for (const char c : text) format_.append(c == '%' ? 2 : 1, c);
  }

  /// `conversion` takes an `int`, a `long long` or a `double`, as the dtype needs.
  void add_tile(Value* tile, const std::string& conversion) {
    if (!ir::is_float(tile->dtype()) && ir::bit_width(tile->dtype()) < 32)
      tile = build_.cast(tile, ir::is_unsigned(tile->dtype()) ? DType::U32 : DType::I32);
    add_part(tile, conversion, {});
  }

  void flush() {
    if (!format_.empty())
      build_.create(OpKind::Print, std::exchange(operands_, {}), {},
                    {.text = std::exchange(format_, {})});
  }

 private:
  static constexpr int64_t kMostOperands = 32;  // CUDA's printf takes no more

  void add_part(Value* tile, const std::string& conversion, ir::Values index) {
    if (std::ssize(index) == tile->rank()) {
      if (std::ssize(operands_) == kMostOperands) flush();
      format_ += conversion;
      operands_.push_back(index.empty() ? tile : build_.extract(tile, index, {}));
      return;
    }
    const Shape rest(tile->shape().begin() + std::ssize(index), tile->shape().end());
    const int64_t unrolled = ir::element_count(rest) <= kMostOperands ? rest[0] : 1;
    index.push_back(nullptr);
    for (int64_t i = 0; i < unrolled; ++i) {
      add_text(i == 0 ? "[" : ", ");
      index.back() = build_.integer(i);
      add_part(tile, conversion, index);
    }
    if (unrolled < rest[0]) {
      flush();
      const ir::Op& loop =
          build_.counted_loop({build_.integer(1), build_.integer(rest[0]), build_.integer(1)});
      Printer inner(build_.inside(loop.region()));
      index.back() = loop.region().argument(0);
      inner.add_text(", ");
      inner.add_part(tile, conversion, index);
      inner.flush();
    }
    add_text("]");
  }

  ir::Builder build_;
  std::string format_;
  ir::Values operands_;
};

Object string_argument(const Call& call, std::string_view name, const char* missing) {
  if (!call.has(name)) return eval::make_string(missing);
  if (call[name].as<eval::FormattedString>() == nullptr) call.string(name);
  return call[name];
}

Object print(Call& call) {
  std::vector<eval::FormattedString::Piece> pieces;
  for (const Object& value : call.rest("values")) {
    if (!pieces.empty()) pieces.push_back({string_argument(call, "sep", " ")});
    pieces.push_back({value});
  }
  pieces.push_back({string_argument(call, "end", "\n")});
  const Object line = eval::make_formatted(call.ev, pieces);
  const auto* formatted = line.as<eval::FormattedString>();
  Printer printer(call.ev.builder());
  for (const auto& [value, format] :
       formatted != nullptr ? formatted->pieces : decltype(pieces){{line}}) {
    if (Value* tile = value.value()) {
      printer.add_tile(tile, eval::printf_conversion(call.ev, format, tile->dtype()));
    } else {
      printer.add_text(eval::str(value));
    }
  }
  printer.flush();
  return {};
}

/// Removes a conversion, after its `%`, from `format`, and gives it with the length that fits.
std::string take_conversion(Evaluator& ev, std::string_view& format, DType dtype) {
  const size_t length = std::min(format.find_first_not_of("0123456789 #+-."), format.size());
  const size_t last = std::min(format.find_first_not_of("hl", length), format.size());
  const std::string_view kinds = ir::is_float(dtype) ? "eEfFgGaA" : "diuoxX";
  if (last == format.size() || kinds.find(format[last]) == std::string_view::npos)
    ev.fail(cat("`%", format.substr(0, last + 1), "` cannot print ", dtype));
  const bool is_long = !ir::is_float(dtype) && ir::bit_width(dtype) == 64;
  std::string conversion = cat('%', format.substr(0, length), is_long ? "ll" : "", format[last]);
  format.remove_prefix(last + 1);
  return conversion;
}

Object print_with_format(Call& call) {
  Evaluator& ev = call.ev;
  std::string_view format = call.string("format");
  const Objects& values = call.rest("values");
  auto next = values.begin();
  Printer printer(ev.builder());
  while (!format.empty()) {
    const bool converts = format.starts_with('%') && !format.starts_with("%%");
    if (!converts) printer.add_text(format.substr(0, 1));
    format.remove_prefix(format.starts_with("%%") ? 2 : 1);
    if (!converts) continue;
    if (next == values.end()) ev.fail("the format has more conversions than there are values");
    Value* tile = tile_operand(ev, *next++, "each value to print");
    printer.add_tile(tile, take_conversion(ev, format, tile->dtype()));
  }
  if (next != values.end()) ev.fail("the format has fewer conversions than there are values");
  printer.flush();
  return {};
}

Object assert_at_run_time(Call& call) {
  CuTile::of(call.ev).inference.used_as(call["cond"], DType::Bool);
  Value* holds = tile_operand(call.ev, call["cond"], call.describe("cond"));
  if (holds->dtype() != DType::Bool)
    call.ev.fail(cat(call.describe("cond"), " must be of bool_, not ", holds->dtype()));
  call.ev.builder().create(
      OpKind::Assert, {holds}, {},
      {.text = call.has("message") ? call.string("message") : "assertion failed"});
  return {};
}

}  // namespace

const Members& printing_functions() {
  static const Members kFunctions = kernel_only(eval::members({
      {"print", "*values, sep?, end?", print},
      {"printf", "format, *values", print_with_format},
      {"assert_", "cond, /, message?", assert_at_run_time},
  }));
  return kFunctions;
}

}  // namespace tilec::cutile
