#include <algorithm>

#include "frontend/warp/dialect.hpp"
#include "frontend/warp/tiles.hpp"

namespace tilec::warp {
namespace {

using Kind = Type::Kind;

/// Builds Print operations out of text and values.
class Line {
 public:
  Line(Evaluator& ev, bool per_lane) : ev_(ev), per_lane_(per_lane) {}

  void add_text(std::string_view text) {
    for (const char c : text) format_ += c == '%' ? "%%" : std::string(1, c);
  }

  /// `flags` is what lies between `%` and the length and letter of a conversion.
  void add_scalar(const Object& scalar, std::string_view flags, char letter) {
    constexpr size_t kMostOperands = 32;  // what CUDA's printf takes
    if (operands_.size() == kMostOperands) print();
    const DType dtype = dtype_of(decay(scalar));
    const bool is_real = std::string_view("aAeEfFgG").find(letter) != std::string_view::npos;
    const bool is_long = !is_real && ir::bit_width(dtype) == 64;
    const DType passed =
        is_real
            ? DType::F64
            : ir::integer_dtype(is_long ? 64 : 32, letter == 'd' || letter == 'i' || letter == 'c');
    operands_.push_back(scalar_value(ev_, cast_scalar(ev_, typed(ev_, scalar), passed)));
    format_ += cat('%', flags, is_long ? "ll" : "", letter);
  }

  /// As Warp prints it, without the last line's end.
  void add_value(const Object& value) {
    const Type type = type_of(value);
    if (value.as<eval::String>() != nullptr) return add_text(str(value));
    if (type.is(Kind::Scalar))
      return add_scalar(value, "",
                        ir::is_float(type.dtype) ? 'g' : (ir::is_signed(type.dtype) ? 'd' : 'u'));
    if (!type.is_packed()) return add_text(cat('<', type_name(value), '>'));
    const Objects components = value.entity()->parts();
    for (int64_t i = 0; i < std::ssize(components); ++i) {
      const bool is_last = i + 1 == std::ssize(components);
      if (type.is(Kind::Transform) && (i == 0 || i == 3)) add_text("(");
      add_scalar(components[i], "", 'g');
      if (type.is(Kind::Transform) && (i == 2 || is_last)) add_text(")");
      if (!is_last || type.is(Kind::Vector) || type.is(Kind::Matrix)) add_text(" ");
      if (!is_last && (i + 1) % type.shape.back() == 0) add_text("\n");
    }
  }

  void print() {
    ev_.builder().create(OpKind::Print, std::exchange(operands_, {}), {},
                         {.text = std::exchange(format_, ""), .per_lane = per_lane_});
  }

 private:
  Evaluator& ev_;
  const bool per_lane_;
  std::string format_;
  Values operands_;
};

Object print_values(Call& call) {
  Line line(call.ev, !call.flag("once"));
  for (const Object& value : call.rest("values")) line.add_value(value);
  line.print();
  return {};
}

Object print_formatted(Call& call) {
  Evaluator& ev = call.ev;
  Line line(ev, true);
  const Objects& values = call.rest("args");
  auto next = values.begin();
  std::string_view format = call.string("fmt");
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
    line.add_text(format.substr(0, at));
    const size_t flags_end = format.find_first_not_of("-+ #.0123456789", at + 1);
    const size_t end = format.find_first_not_of("hlzjtL", flags_end);
    if (end == std::string_view::npos ||
        std::string_view("%aAcdeEfFgGiosuxX").find(format[end]) == std::string_view::npos)
      ev.fail("this format has a conversion that kernels cannot print", ErrorKind::Value);
    if (format[end] == '%') {
      line.add_text("%");
    } else if (next == values.end()) {
      ev.fail("this format has more conversions than there are values", ErrorKind::Value);
    } else if (format[end] == 's' || !decay(*next).is_data()) {
      line.add_value(*next++);
    } else {
      line.add_scalar(*next++, format.substr(at + 1, flags_end - at - 1), format[end]);
    }
    format.remove_prefix(end + 1);
  }
  line.add_text(format);
  line.print();
  return {};
}

}  // namespace

const Members& printing_functions() {
  static const Members kFunctions = eval::members({
      {"printf", "fmt, *args", print_formatted},
      {"_print", "*values, once?", print_values},
  });
  return kFunctions;
}

}  // namespace tilec::warp
