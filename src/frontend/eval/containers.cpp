#include "frontend/eval/containers.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "frontend/eval/builtin.hpp"
#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/format.hpp"
#include "frontend/eval/program.hpp"
#include "support/limits.hpp"

namespace tilec::eval {
namespace {

class Ellipsis : public Entity {
 public:
  std::string type_name() const override { return "ellipsis"; }
  std::string repr() const override { return "..."; }
};

void check_size(Evaluator& ev, Int size) {
  if (size > limits::kItems) {
    ev.fail(cat("a compile-time sequence may have at most ", limits::kItems, " items"),
            ErrorKind::Limit);
  }
}

/// Python's `+` and `*` on a string or a sequence.
template <class Items>
std::optional<Items> joined_or_repeated(Evaluator& ev, Operator op, const Items& own,
                                        const Items* others, const Object& other) {
  const auto count = other.integer();
  Items result;
  if (op == Operator::Add && others != nullptr) {
    check_size(ev, own.size() + others->size());
    result = own;
    result.insert(result.end(), others->begin(), others->end());
  } else if (op == Operator::Mul && count) {
    check_size(ev, std::min<Int>(*count, INT64_MAX) * own.size());
    for (Int i = 0; i < *count && !own.empty(); ++i)
      result.insert(result.end(), own.begin(), own.end());
  } else {
    return std::nullopt;
  }
  return result;
}

Builtin change_case(const char* name, int (*change)(int)) {
  return {name, "self", [change](Call& call) {
            std::string text = call.string("self");
            for (char& c : text) {
              if (static_cast<unsigned char>(c) > 127)
                call.ev.fail(cat('`', call.function, "` needs ASCII text"));
              c = static_cast<char>(change(c));
            }
            return make_string(text);
          }};
}

Object split(Call& call) {
  const std::string& separator = call.string("separator");
  if (separator.empty()) call.ev.fail("the separator is empty", ErrorKind::Value);
  Objects pieces;
  for (const auto piece : std::views::split(call.string("self"), separator))
    pieces.push_back(make_string({piece.begin(), piece.end()}));
  return make_list(pieces.empty() ? Objects{call["self"]} : pieces);
}

Object pop_entry(Call& call) {
  Dict& dict = call.get<Dict>("self");
  const Object* found = dict.look_up(call.ev, call["key"]);
  if (found == nullptr && call.has("default") && !call.rest("default").empty())
    return call.rest("default")[0];
  Object value = dict.item(call.ev, call["key"]);
  const ptrdiff_t place = found - dict.values.data();
  for (Objects* column : {&dict.keys, &dict.values}) {
    call.ev.program().changes.note(call.ev, dict, *column);
    column->erase(column->begin() + place);
  }
  return value;
}

}  // namespace

Objects::const_iterator find_equal(const Objects& objects, const Object& wanted) {
  return std::ranges::find_if(objects, [&](const Object& object) { return equal(object, wanted); });
}

std::string escaped(std::string_view text, char quote) {
  std::string out;
  for (const char c : text) {
    const size_t control = std::string_view("\n\r\t").find(c);
    if (control != std::string_view::npos || c == '\\' || c == quote) out += '\\';
    out += control != std::string_view::npos ? "nrt"[control] : c;
  }
  return out;
}

std::string String::repr() const {
  const bool apostrophes_only =
      text.find('\'') != std::string::npos && text.find('"') == std::string::npos;
  const char quote = apostrophes_only ? '"' : '\'';
  return cat(quote, escaped(text, quote), quote);
}

bool String::equals(const Entity& other) const {
  const auto* string = dynamic_cast<const String*>(&other);
  return string != nullptr && string->text == text;
}

std::optional<Object> String::attribute(Evaluator& /*ev*/, const std::string& name) {
  static const Members kMethods = members({
      {"join", "self, items, /", join_strings},
      {"split", "self, separator, /", split},
      change_case("lower", std::tolower),
      change_case("upper", std::toupper),
      {"find", "self, text, /",
       [](Call& call) {
         const std::string& text = call.string("self");
         if (!std::ranges::all_of(text,
                                  [](char c) { return static_cast<unsigned char>(c) < 0x80; }))
           call.ev.fail("`find` works only in ASCII text", ErrorKind::Unsupported);
         return static_cast<int64_t>(text.find(call.string("text")));  // or -1
       }},
      {"startswith", "self, text, /",
       [](Call& call) { return call.string("self").starts_with(call.string("text")); }},
      {"endswith", "self, text, /",
       [](Call& call) { return call.string("self").ends_with(call.string("text")); }},
  });
  return find_method(kMethods, name, shared_from_this());
}

std::optional<Object> String::binary(Evaluator& ev, Operator op, const Object& other,
                                     bool /*reflected*/) {
  const auto* string = other.as<String>();
  const auto result =
      joined_or_repeated(ev, op, text, string == nullptr ? nullptr : &string->text, other);
  return result ? std::optional(make_string(*result)) : std::nullopt;
}

std::string Sequence::repr() const {
  const std::string inside = join(elements, ", ", eval::repr);
  return is_list ? cat('[', inside, ']') : cat('(', inside, elements.size() == 1 ? ",)" : ")");
}

bool Sequence::same_form(const Entity& other) const {
  const auto* sequence = dynamic_cast<const Sequence*>(&other);
  return sequence != nullptr && sequence->type_name() == type_name() &&
         sequence->elements.size() == elements.size();
}

bool Sequence::equals(const Entity& other) const {
  return same_form(other) && std::ranges::equal(elements, other.parts(), equal);
}

std::optional<Object> Sequence::attribute(Evaluator& ev, const std::string& name) {
  static const Members kReading = members({
      {"index", "self, value, /",
       [](Call& call) {
         const Objects& all = call.get<Sequence>("self").elements;
         const auto found = find_equal(all, call["value"]);
         if (found == all.end())
           call.ev.fail(cat(eval::repr(call["value"]), " is not among the items"));
         return found - all.begin();
       }},
  });
  static const Members kChanging = members({
      {"append", "self, value, /",
       [](Call& call) {
         call.get<Sequence>("self").changing(call.ev).push_back(call["value"]);
         return Object();
       }},
      {"pop", "self, index?, /",
       [](Call& call) {
         Objects& all = call.get<Sequence>("self").changing(call.ev);
         const size_t at = position_in(call.ev, call.has("index") ? call["index"] : -1, all.size());
         Object taken = all[at];
         all.erase(all.begin() + static_cast<ptrdiff_t>(at));
         return taken;
       }},
      {"extend", "self, values, /",
       [](Call& call) {
         Objects& all = call.get<Sequence>("self").changing(call.ev);
         std::ranges::copy(call.ev.items(call["values"]), std::back_inserter(all));
         check_size(call.ev, all.size());
         return Object();
       }},
  });
  const bool changes = is_list && !ev.in_kernel() && kChanging.contains(name);
  return find_method(changes ? kChanging : kReading, name, shared_from_this());
}

Object Sequence::item(Evaluator& ev, const Object& index) {
  const auto* slice = index.as<Slice>();
  if (slice == nullptr) return elements[position_in(ev, index, elements.size())];
  Objects chosen;
  for (const int64_t position : slice->positions(ev, std::ssize(elements)))
    chosen.push_back(elements[position]);
  return with_parts(chosen);
}

std::optional<Object> Sequence::binary(Evaluator& ev, Operator op, const Object& other,
                                       bool /*reflected*/) {
  const auto* sequence = other.as<Sequence>();
  const bool alike = sequence != nullptr && sequence->is_list == is_list;
  const auto result =
      joined_or_repeated(ev, op, elements, alike ? &sequence->elements : nullptr, other);
  return result ? std::optional(with_parts(*result)) : std::nullopt;
}

void Sequence::set_item(Evaluator& ev, const Object& index, const Object& value) {
  if (!is_list) Entity::set_item(ev, index, value);
  changing(ev)[position_in(ev, index, elements.size())] = value;
}

Objects& Sequence::changing(Evaluator& ev) {
  ev.program().changes.note(ev, *this, elements);
  return elements;
}

Dict::Dict(const NamedObjects& named) {
  for (const auto& [name, value] : named) {
    keys.push_back(make_string(name));
    values.push_back(value);
  }
}

std::string Dict::repr() const {
  size_t i = 0;
  return cat(
      '{',
      join(keys, ", ",
           [&](const Object& key) { return cat(eval::repr(key), ": ", eval::repr(values[i++])); }),
      '}');
}

bool Dict::same_form(const Entity& other) const {
  const auto* dict = dynamic_cast<const Dict*>(&other);
  return dict != nullptr && std::ranges::equal(keys, dict->keys, equal);
}

bool Dict::equals(const Entity& other) const {
  const auto* dict = dynamic_cast<const Dict*>(&other);
  if (dict == nullptr || dict->keys.size() != keys.size()) return false;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto found = find_equal(dict->keys, keys[i]);
    if (found == dict->keys.end() || !equal(values[i], dict->values[found - dict->keys.begin()]))
      return false;
  }
  return true;
}

Object Dict::with_parts(Objects parts) {
  auto copy = std::make_shared<Dict>();
  copy->keys = keys;
  copy->values = std::move(parts);
  return copy;
}

Object* Dict::find(const Object& key) {
  const auto found = find_equal(keys, key);
  return found == keys.end() ? nullptr : &values[found - keys.begin()];
}

Object* Dict::look_up(Evaluator& ev, const Object& key) {
  if (ev.host_run() == nullptr) return find(key);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (key.is(keys[i]) || ev.truth(ev.binary(Operator::Eq, key, keys[i]))) return &values[i];
  }
  return nullptr;
}

NamedObjects Dict::named() const {
  NamedObjects entries;
  for (size_t i = 0; i < keys.size(); ++i) entries.emplace_back(str(keys[i]), values[i]);
  return entries;
}

void Dict::update(Evaluator& ev, const Dict& other) {
  for (size_t i = 0; i < other.keys.size(); ++i) set_item(ev, other.keys[i], other.values[i]);
}

std::optional<Object> Dict::attribute(Evaluator& ev, const std::string& name) {
  static const Members kMethods = members({
      {"keys", "self", [](Call& call) { return make_tuple(call.get<Dict>("self").keys); }},
      {"values", "self", [](Call& call) { return make_tuple(call.get<Dict>("self").values); }},
      {"items", "self",
       [](Call& call) {
         const Dict& dict = call.get<Dict>("self");
         Objects pairs;
         for (size_t i = 0; i < dict.keys.size(); ++i)
           pairs.push_back(make_tuple({dict.keys[i], dict.values[i]}));
         return make_tuple(pairs);
       }},
      {"get", "self, key, default?, /",
       [](Call& call) {
         const Object* found = call.get<Dict>("self").look_up(call.ev, call["key"]);
         return found != nullptr ? *found : call["default"];
       }},
  });
  static const Members kChanging = members({
      {"pop", "self, key, /, *default", pop_entry},
      {"setdefault", "self, key, default?, /",
       [](Call& call) {
         Dict& dict = call.get<Dict>("self");
         if (dict.look_up(call.ev, call["key"]) == nullptr)
           dict.set_item(call.ev, call["key"], call["default"]);
         return dict.item(call.ev, call["key"]);
       }},
      {"move_to_end", "self, key, /",
       [](Call& call) {
         call.get<Dict>("self").set_item(call.ev, call["key"], pop_entry(call));
         return Object();
       }},
      {"copy", "self",
       [](Call& call) { return call.get<Dict>("self").with_parts(call.get<Dict>("self").values); }},
      {"update", "self, other?, /, **named",
       [](Call& call) {
         if (call.has("other")) call.get<Dict>("self").update(call.ev, call.get<Dict>("other"));
         call.get<Dict>("self").update(call.ev, call.get<Dict>("named"));
         return Object();
       }},
  });
  return find_method(!ev.in_kernel() && kChanging.contains(name) ? kChanging : kMethods, name,
                     shared_from_this());
}

Object Dict::item(Evaluator& ev, const Object& key) {
  const Object* found = look_up(ev, key);
  if (found == nullptr) ev.fail(cat("the dictionary has no key ", eval::repr(key)));
  return *found;
}

void Dict::set_item(Evaluator& ev, const Object& key, const Object& value) {
  if (!is_constant(key) && ev.host_run() == nullptr)
    ev.fail("a dictionary's key must be a constant");
  Object* found = look_up(ev, key);
  ev.program().changes.note(ev, *this, keys);
  ev.program().changes.note(ev, *this, values);
  if (found != nullptr) {
    *found = value;
  } else {
    keys.push_back(key);
    values.push_back(value);
  }
}

std::optional<Object> Slice::attribute(Evaluator& /*ev*/, const std::string& name) {
  if (name == "start" || name == "stop") return name == "start" ? start : stop;
  return name == "step" ? std::optional(step) : std::nullopt;
}

std::vector<int64_t> Slice::positions(Evaluator& ev, int64_t length) const {
  const int64_t stride = step.is_none() ? 1 : ev.constant_int(step, "a slice's step");
  if (stride == 0) ev.fail("a slice's step cannot be zero");
  const int64_t low = stride > 0 ? 0 : -1;
  const auto bound = [&](const Object& given, int64_t missing) {
    if (given.is_none()) return missing;
    const int64_t position = ev.constant_int(given, "a slice's bound");
    return std::clamp(position < 0 ? position + length : position, low, length + low);
  };
  const int64_t last = bound(stop, stride > 0 ? length : -1);
  std::vector<int64_t> chosen;
  for (Int at = bound(start, stride > 0 ? 0 : length - 1); stride > 0 ? at < last : at > last;
       at += stride) {
    chosen.push_back(static_cast<int64_t>(at));
  }
  return chosen;
}

Object Range::item(Evaluator& ev, const Object& index) {
  return ev.in_kernel() ? Entity::item(ev, index)
                        : ev.item(make_tuple(ev.items(shared_from_this())), index);
}

std::optional<Objects> Range::items(Evaluator& ev) {
  const Int first = ev.constant_int(start, "the start of a compile-time range");
  const Int last = ev.constant_int(stop, "the end of a compile-time range");
  const Int stride = ev.constant_int(step, "the step of a compile-time range");
  if (stride == 0) ev.fail("a range's step cannot be zero");
  check_size(ev, (last - first) / stride);
  Objects numbers;
  for (Int at = first; stride > 0 ? at < last : at > last; at += stride) numbers.emplace_back(at);
  return numbers;
}

Object ellipsis() {
  static const Object kEllipsis = make<Ellipsis>();
  return kEllipsis;
}

std::string str(const Object& object) {
  if (const auto* string = object.as<String>()) return string->text;
  return repr(object);
}

Objects tuple_or_single(const Object& object) {
  const auto* sequence = object.as<Sequence>();
  return sequence != nullptr ? sequence->elements : Objects{object};
}

size_t position_in(Evaluator& ev, const Object& index, size_t length) {
  const int64_t position = ev.constant_int(index, "the index");
  const auto count = static_cast<int64_t>(length);
  if (position < -count || position >= count)
    ev.fail(cat("index ", position, " is out of range for ", length, " items"));
  return position < 0 ? position + count : position;
}

}  // namespace tilec::eval
