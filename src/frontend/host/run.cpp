#include "frontend/host/run.hpp"

#include <algorithm>

#include "frontend/eval/changes.hpp"
#include "frontend/eval/classes.hpp"
#include "frontend/eval/containers.hpp"
#include "frontend/eval/numbers.hpp"
#include "frontend/eval/program.hpp"

namespace tilec::host {
namespace {

using syntax::Expr;
using syntax::Stmt;

/// The one definition of a class, if all that the file does to it is to fill dictionaries that
/// start empty, as in `if key not in Op.tuned: Op.tuned[key] = ...`.
const syntax::Stmt* class_with_caches(const syntax::Block& file, const std::string& name) {
  const auto binds = [&](const Stmt& stmt) {
    syntax::Names bound;
    syntax::add_bound_names(stmt, bound);
    return bound.contains(name);
  };
  const auto definition = std::ranges::find_if(file, binds);
  if (std::ranges::count_if(file, binds) != 1 || definition->kind != Stmt::Kind::Class)
    return nullptr;
  syntax::Names caches;
  syntax::walk_nested_expressions(file, [&](const Expr& expr) {
    if (expr.kind == Expr::Kind::Compare && expr[1].kind == Expr::Kind::Attribute &&
        expr[1][0].text == name)
      caches.insert(expr[1].text);
  });
  std::erase_if(caches, [&](const std::string& member) {
    return std::ranges::none_of(definition->definition->body, [&](const Stmt& stmt) {
      return stmt.kind == Stmt::Kind::Assign && stmt.exprs[1].text == member &&
             stmt.exprs[0].kind == Expr::Kind::Dict && stmt.exprs[0].children.empty();
    });
  });
  bool only_fills = !caches.empty();
  syntax::walk_nested(file, [&](const Stmt& stmt) {
    if (!stmt.blocks.empty() || stmt.definition || !eval::changed_names(stmt).contains(name))
      return;
    only_fills = only_fills && stmt.kind == Stmt::Kind::Assign &&
                 stmt.exprs[1].kind == Expr::Kind::Subscript &&
                 stmt.exprs[1][0].kind == Expr::Kind::Attribute &&
                 caches.contains(stmt.exprs[1][0].text);
  });
  return only_fills ? &*definition : nullptr;
}

bool holds_array(const Object& object) {
  return is_array(object) ||
         (object.entity() != nullptr && object.as<eval::Function>() == nullptr &&
          object.as<eval::Class>() == nullptr &&
          std::ranges::any_of(object.entity()->contents(), holds_array));
}

/// The host library's version of a builtin, which takes run-time numbers and arrays too.
std::optional<Object> run_time_version(Evaluator& ev, const std::string& name) {
  const Object numbers = ev.program().native_module("_tilec.numbers").value_or(Object());
  return numbers.entity()->attribute(ev, name + '_');
}

}  // namespace

Run& Run::of(Evaluator& ev) {
  auto* run = dynamic_cast<Run*>(ev.host_run());
  if (run == nullptr) ev.fail("this has a value only while a host function runs");
  return *run;
}

Object Run::perform(Evaluator& ev, OpKind kind, const Values& operands,
                    const std::vector<ir::Type>& results, const ir::Attributes& attributes) {
  const ir::Op& op = ev.builder().create(kind, operands, results, attributes);
  return results.empty() ? Object() : Object(op.result());
}

Object Run::integer(Evaluator& ev, const Object& given) {
  if (given.as<eval::Instance>() != nullptr && given.entity()->attribute(ev, "__index__"))
    return call_method(ev, given, "__index__");
  if (const auto* member = given.as<eval::Instance>(); member != nullptr && member->type->is_enum())
    return integer(ev, ev.attribute(given, "value"));
  if (!is_number(ev.known("an extent", given)) || python_dtype(given) == DType::F64)
    ev.fail(cat("expected an integer, not ", type_name(given)));
  return plain(scalars.convert(ev, given, DType::I64));
}

void Run::learn(const ir::Region& region, Fact fact) {
  facts_.emplace_back(&region, fact);
  std::erase_if(ranges_, [&](const auto& entry) { return region.encloses(entry.first); });
}

Ranges& Run::ranges(Evaluator& ev) {
  const ir::Region* here = &ev.builder().region();
  if (const auto found = ranges_.find(here); found != ranges_.end()) return found->second;
  std::vector<Fact> facts;
  for (const auto& [region, fact] : facts_) {
    if (region->encloses(here)) facts.push_back(fact);
  }
  for (const ir::Region* arm = here; arm != &scalars.root() && arm->parent != nullptr;
       arm = arm->parent->parent) {
    const ir::Op& owner = *arm->parent;
    if (owner.kind == OpKind::If) facts.push_back({owner.operands[0], arm == &owner.region(0)});
  }
  return ranges_.emplace(here, Ranges(facts)).first->second;
}

Object Run::settled(Evaluator& ev, const Object& condition) {
  const auto truth =
      condition.value() != nullptr ? ranges(ev).truth(condition.value()) : std::nullopt;
  return truth ? Object(*truth) : condition;
}

Object Run::condition(Evaluator& ev, const Object& object) {
  ev.known("this condition", object);
  if (object.value() != nullptr) {
    const DType dtype = python_dtype(object);
    return settled(
        ev, dtype == DType::Bool ? object : scalars.apply(ev, OpKind::Ne, {object, 0}, dtype));
  }
  if (is_array(object)) return condition(ev, call_method(ev, object, "item"));
  return eval::python_truth(ev, object);
}

/// PyTorch's `size` is a method, and that of NumPy and Warp is a number.
Object Run::evaluate(Evaluator& ev, const Expr& expr) {
  if (expr.kind != Expr::Kind::Call || expr[0].kind != Expr::Kind::Attribute ||
      expr[0].text != "size")
    return ev.evaluate_plainly(expr);
  const Object object = ev.evaluate(expr[0][0]);
  return ev.call(ev.attribute(object, is_array(object) ? "size_along" : "size"),
                 ev.evaluate_arguments(expr));
}

Object Run::call(Evaluator& ev, const Object& callee, const eval::Arguments& arguments) {
  if (callee.as<eval::KernelObject>() != nullptr) ev.fail("a kernel is launched, not called");
  const auto* function = callee.as<eval::Builtin>();
  const Objects& given = arguments.positional;
  if (function == nullptr || given.empty()) return ev.call_plainly(callee, arguments);
  if (function->name == "isinstance" && given.size() == 2 && given[0].value() != nullptr) {
    const Object like = plain(ir::Scalar::of_int(python_dtype(given[0]), 0));
    return ev.call_plainly(callee, {{like, given[1]}});
  }
  const bool is_plain = function->name != "cdiv" && std::ranges::all_of(given, eval::is_constant);
  const auto own = is_plain ? std::nullopt : run_time_version(ev, function->name);
  return ev.call_plainly(own.value_or(callee), arguments);
}

std::optional<Object> Run::global(Evaluator& ev, eval::Scope& module, const std::string& name) {
  const std::optional<Object> found = module.find(ev, name);
  auto* lazy = dynamic_cast<eval::LazyScope*>(&module);
  if (!found || found->as<eval::Unknown>() == nullptr || lazy == nullptr) return found;
  if (lazy->is_cache(ev, name))
    return caches_.try_emplace({&module, name}, eval::make<eval::Dict>()).first->second;
  if (const syntax::Stmt* definition = class_with_caches(module.module.tree.body, name)) {
    Object& made = caches_[{&module, name}];  // anew, so that its caches are this call's
    if (made.is_none()) {
      const auto scope = std::make_shared<eval::Locals>(module.shared_from_this());
      ev.in_scope(scope, [&] {
        ev.execute_plainly(*definition);
        made = ev.variables()[name];
      });
    }
    return made;
  }
  // Such as the number of processors, which only a run can tell.
  const Expr* source = lazy->only_value(name);
  if (source == nullptr) return found;
  const Object value = ev.evaluate_in(module.shared_from_this(), *source, eval::Mode::Launching);
  if (holds_array(value)) {
    ev.fail(cat('`', name, "` is an array that outlives the call; pass it as an argument"),
            ErrorKind::Unsupported);
  }
  return value;
}

bool Run::is_cache(const eval::Entity& entity) const {
  return std::ranges::any_of(caches_,
                             [&](const auto& cache) { return cache.second.entity() == &entity; });
}

void Run::fix_captured(Evaluator& ev, const eval::Function& kernel) {
  for (eval::Scope* scope = kernel.closure.get(); scope != nullptr; scope = scope->parent.get()) {
    auto* locals = dynamic_cast<eval::Locals*>(scope);
    if (locals == nullptr || locals->variables.empty()) continue;
    syntax::Names wanted = syntax::mentioned_names(*kernel.definition);
    for (const auto& [name, value] : locals->variables) {
      const auto* helper = value.as<eval::Function>();
      if (helper != nullptr && wanted.contains(name))
        wanted.merge(syntax::mentioned_names(*helper->definition));
    }
    for (const std::string& own : eval::local_names(*kernel.definition)) wanted.erase(own);
    for (auto& [name, value] : locals->variables) {
      if (!wanted.contains(name) || is_constant(value) || holds_array(value)) continue;
      value = eval::map_data(value, [&](const Object& data) {
        return data.value() != nullptr ? constant(ev, data.value()) : data;
      });
    }
  }
}

Value* Run::to_value(Evaluator& ev, const Object& data) {
  if (data.value() != nullptr) return data.value();
  return scalars.convert(ev, data,
                         data.typed() != nullptr ? data.typed()->dtype() : python_dtype(data));
}

Object Run::convert(Evaluator& ev, DType dtype, const Object& object) {
  return scalars.typed(ev, is_array(object) ? call_method(ev, object, "item") : object, dtype);
}

std::optional<Object> Run::attribute(Evaluator& ev, const Object& data, const std::string& name) {
  if (name != "bit_length" && name != "item") return std::nullopt;
  return eval::make<eval::Partial>(library(ev, "numbers", name), eval::Arguments{{data}});
}

Object Run::item(Evaluator& ev, const Object& data, const Object& /*index*/) {
  ev.fail(cat("cannot index ", type_name(data)));
}

Object library(Evaluator& ev, const std::string& module, const std::string& name) {
  return ev.attribute(ev.program().native_module("_tilec." + module).value_or(Object()), name);
}

Object call_method(Evaluator& ev, const Object& object, const std::string& name) {
  return ev.call(ev.attribute(object, name), {});
}

bool only_raises(const syntax::Block& block) {
  if (block.empty()) return false;
  const auto is_simple = [](const Stmt& stmt) { return stmt.blocks.empty(); };
  const Stmt& last = block.back();
  const bool exits = last.kind == Stmt::Kind::Expression &&
                     last.exprs[0].kind == Expr::Kind::Call &&
                     (last.exprs[0][0].text == "exit" || last.exprs[0][0].text == "skip");
  return (last.kind == Stmt::Kind::Raise || exits) && std::ranges::all_of(block, is_simple);
}

}  // namespace tilec::host
