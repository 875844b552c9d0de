#pragma once

#include <map>

#include "frontend/eval/object.hpp"

namespace tilec::eval {

class String : public Entity {
 public:
  explicit String(std::string characters) : text(std::move(characters)) {}
  std::string type_name() const override { return "str"; }
  std::string repr() const override;
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                               bool reflected) override;

  const std::string text;
};

/// A tuple or a list.
class Sequence : public Entity {
 public:
  Sequence(Objects objects, bool list) : elements(std::move(objects)), is_list(list) {}
  std::string type_name() const override { return is_list ? "list" : "tuple"; }
  std::string repr() const override;
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object item(Evaluator& ev, const Object& index) override;
  std::optional<Objects> items(Evaluator& /*ev*/) override { return elements; }
  std::optional<Object> binary(Evaluator& ev, Operator op, const Object& other,
                               bool reflected) override;
  bool is_mutable() const override { return is_list; }
  void set_item(Evaluator& ev, const Object& index, const Object& value) override;
  Objects parts() const override { return elements; }
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override { return make<Sequence>(std::move(parts), is_list); }

  /// The elements, for host code to change.
  Objects& changing(Evaluator& ev);

  Objects elements;
  const bool is_list;
};

/// What a generator, `zip` and their kin give, all computed at once. Reading uses one up, so a
/// variable that holds one may be read in one place only.
class Iterator : public Sequence {
 public:
  explicit Iterator(Objects all) : Sequence(std::move(all), false) {}

  /// Where each variable that holds it was read.
  std::map<std::pair<const Scope*, std::string>, uint32_t> readers;
};

class Dict : public Entity {
 public:
  Dict() = default;
  explicit Dict(const NamedObjects& named);
  std::string type_name() const override { return "dict"; }
  std::string repr() const override;
  bool equals(const Entity& other) const override;
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  Object item(Evaluator& ev, const Object& key) override;
  std::optional<Objects> items(Evaluator& /*ev*/) override { return keys; }
  bool is_mutable() const override { return true; }
  void set_item(Evaluator& ev, const Object& key, const Object& value) override;
  Objects parts() const override { return values; }
  bool same_form(const Entity& other) const override;
  Object with_parts(Objects parts) override;

  Object* find(const Object& key);
  /// The same, where host code may have run-time numbers in its keys.
  Object* look_up(Evaluator& ev, const Object& key);
  /// The entries, as the keywords of a call.
  NamedObjects named() const;
  void update(Evaluator& ev, const Dict& other);

  Objects keys;
  Objects values;
};

/// Bounds that are left out are None.
class Slice : public Entity {
 public:
  Slice(Object first, Object last, Object stride)
      : start(std::move(first)), stop(std::move(last)), step(std::move(stride)) {}
  std::string type_name() const override { return "slice"; }
  std::optional<Object> attribute(Evaluator& ev, const std::string& name) override;
  bool is_whole() const { return start.is_none() && stop.is_none() && step.is_none(); }
  /// The positions that it selects among `length`.
  std::vector<int64_t> positions(Evaluator& ev, int64_t length) const;

  const Object start, stop, step;
};

/// Its bounds may be run-time scalars.
class Range : public Entity {
 public:
  Range(Object first, Object last, Object stride)
      : start(std::move(first)), stop(std::move(last)), step(std::move(stride)) {}
  std::string type_name() const override { return "range"; }
  Object item(Evaluator& ev, const Object& index) override;
  std::optional<Objects> items(Evaluator& ev) override;
  Objects parts() const override { return {start, stop, step}; }
  bool same_form(const Entity& other) const override {
    return dynamic_cast<const Range*>(&other) != nullptr;
  }
  Object with_parts(Objects parts) override { return make<Range>(parts[0], parts[1], parts[2]); }

  const Object start, stop, step;
};

inline Object make_string(std::string text) { return make<String>(std::move(text)); }
inline Object make_tuple(Objects elements) { return make<Sequence>(std::move(elements), false); }
inline Object make_list(Objects elements) { return make<Sequence>(std::move(elements), true); }
inline Object shape_tuple(const ir::Shape& shape) {
  return make_tuple({shape.begin(), shape.end()});
}
Object ellipsis();

Objects::const_iterator find_equal(const Objects& objects, const Object& wanted);
/// Text as Python's `repr` writes it between two of `quote`.
std::string escaped(std::string_view text, char quote);
/// Python's `str`.
std::string str(const Object& object);
/// The elements of a tuple, or else the object alone.
Objects tuple_or_single(const Object& object);
/// A constant index into `length` things, negative ones counting from the end.
size_t position_in(Evaluator& ev, const Object& index, size_t length);

}  // namespace tilec::eval
