// The builtins that only the code that launches kernels has. They depend on the order in which
// statements run, or on the function that is running.

#include <algorithm>

#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/library.hpp"
#include "frontend/host/run.hpp"

namespace tilec::host {
namespace {

using eval::Call;
using eval::Class;

/// What `super()` gives.
class Base : public eval::Entity {
 public:
  Base(const Class& own, Object self) : own_(own), self_(std::move(self)) {}
  std::string type_name() const override { return "super"; }

  std::optional<Object> attribute(Evaluator& /*ev*/, const std::string& name) override {
    for (const auto& base : own_.bases) {
      const Object* method = base->find(name);
      if (method != nullptr && method->as<eval::Function>() != nullptr)
        return eval::make<eval::Partial>(*method, eval::Arguments{{self_}});
    }
    if (name != "__init__" || !own_.bases.empty()) return std::nullopt;
    return eval::make<eval::Builtin>(name, "", [](Call&) { return Object(); });
  }

 private:
  const Class& own_;
  Object self_;
};

const Class* class_with(const Class& type, const syntax::Definition& method) {
  for (const auto& [name, member] : type.members) {
    const auto* function = member.as<eval::Function>();
    if (function != nullptr && function->definition.get() == &method) return &type;
  }
  return type.bases.size() == 1 ? class_with(*type.bases[0], method) : nullptr;
}

Object super(Call& call) {
  const eval::Function* method = call.ev.function();
  const bool has_self = method != nullptr && !method->definition->parameters.empty();
  const Object self = has_self ? call.ev.lookup(method->definition->parameters[0].name) : Object();
  const auto* instance = self.as<eval::Instance>();
  const Class* own =
      instance != nullptr ? class_with(*instance->type, *method->definition) : nullptr;
  if (own == nullptr)
    call.ev.fail("`super` works in the methods of a class with one line of bases");
  return eval::make<Base>(*own, self);
}

Object next(Call& call) {
  Objects& left = call.get<eval::Iterator>("items").changing(call.ev);
  if (left.empty() && call.rest("default").empty()) call.ev.fail("this iterator is used up");
  Object first = left.empty() ? call.rest("default")[0] : left[0];
  left.erase(left.begin(), left.begin() + (left.empty() ? 0 : 1));
  return first;
}

Object callable(Call& call) {
  const Object& object = call["object"];
  if (auto* instance = object.as<eval::Instance>())
    return instance->type->find("__call__") != nullptr;
  return type_name(object) == "function" || type_name(object) == "class" ||
         type_name(object) == "kernel";
}

/// Enough to be a key: an object whose equality is its identity stands for its own id.
Object id(Call& call) {
  const Object& object = call["object"];
  if (object.as<eval::KernelObject>() == nullptr && object.as<eval::Function>() == nullptr)
    call.ev.fail(cat("the `id` of ", type_name(object), " is not known"));
  return object;
}

Object vars(Call& call) {
  return eval::make<eval::Dict>(call.get<eval::Instance>("object").attributes);
}

}  // namespace

std::optional<Object> Run::builtin(const std::string& name) {
  static const eval::Members kOwn = eval::members({
      {"super", "*given", super},
      {"next", "items, /, *default", next},
      {"iter", "items, /",
       [](Call& call) { return eval::make<eval::Iterator>(call.ev.items(call["items"])); }},
      {"callable", "object, /", callable},
      {"id", "object, /", id},
      {"vars", "object, /", vars},
  });
  const auto found = kOwn.find(name);
  return found == kOwn.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tilec::host
