#include "frontend/eval/paths.hpp"

#include <algorithm>

#include "frontend/eval/evaluator.hpp"
#include "frontend/eval/leftover.hpp"

namespace tilec::eval {
namespace {

Object disagreement(const std::string& name, const Object& a, const Object& b) {
  const bool same_type = type_name(a) == type_name(b);
  const std::string message =
      cat(same_type ? "the value of " : "the type of ", name,
          " depends on the path taken: ", same_type ? repr(a) : type_name(a), " or ",
          same_type ? repr(b) : type_name(b));
  return make<Unknown>(Diagnostic{.message = message}, false);
}

/// Whether the object means the same in `region` as where it was made.
bool is_visible(const Object& object, const ir::Region& region) {
  if (object.value() != nullptr) return object.value()->home()->encloses(&region);
  return object.entity() == nullptr ||
         std::ranges::all_of(object.entity()->parts(),
                             [&](const Object& part) { return is_visible(part, region); });
}

/// Where one path assigns a variable, the others keep what an earlier trip left in it.
void fill_leftovers(std::vector<std::optional<Object>>& candidates) {
  std::optional<Object> model;
  for (const auto& candidate : candidates) {
    if (candidate && candidate->as<Leftover>() == nullptr) model = candidate;
  }
  if (!model) return;
  for (auto& candidate : candidates) {
    const auto* leftover = candidate ? candidate->as<Leftover>() : nullptr;
    if (leftover != nullptr) candidate = model->as<Unknown>() ? *model : leftover->like(*model);
  }
}

/// All variables but those that hold one value on every path, which most do.
syntax::Names unsettled_names(std::span<const Path> paths, const ir::Region& root) {
  syntax::Names names;
  const Variables& model = paths[0].variables;
  for (const auto& [name, value] : model) {
    const bool is_unnamed = value.value() != nullptr && value.value()->name.empty();
    if (is_unnamed || !is_visible(value, root)) names.insert(name);
  }
  for (const Path& path : paths.subspan(1)) {
    auto other = model.begin();
    for (const auto& [name, value] : path.variables) {
      int order = 1;
      while (other != model.end() && (order = other->first.compare(name)) < 0)
        names.insert(other++->first);
      if (order != 0 || !other++->second.is(value)) names.insert(name);
    }
    for (; other != model.end(); ++other) names.insert(other->first);
  }
  return names;
}

}  // namespace

Junction::Junction(Evaluator& ev, ir::Region& root, std::span<const Path> paths)
    : ev_(ev), root_(root), paths_(paths) {
  for (size_t i = 0; i < paths.size(); ++i) {
    leaves_[paths[i].region] = i;
    for (const ir::Region* region = paths[i].region; region != &root;
         region = region->parent->parent) {
      forks_[region->parent->parent] = region->parent;
    }
  }
}

ir::Value* Junction::export_from(ir::Region& region, const ir::Values& values) {
  if (const auto leaf = leaves_.find(&region); leaf != leaves_.end()) return values[leaf->second];
  const auto fork = forks_.find(&region);
  if (fork == forks_.end()) return nullptr;
  ir::Op& branch = *fork->second;
  const std::array arms = {export_from(branch.region(0), values),
                           export_from(branch.region(1), values)};
  ir::Value* some = arms[0] != nullptr ? arms[0] : arms[1];
  if (some == nullptr) return nullptr;
  const bool agreed = arms[0] == nullptr || arms[1] == nullptr || arms[0] == arms[1];
  if (agreed && some->home()->encloses(&region)) return some;
  for (size_t arm = 0; arm < 2; ++arm) {
    branch.region(arm).yields.push_back(
        arms[arm] != nullptr ? arms[arm] : ir::Builder::before(branch).placeholder(some->type));
  }
  ir::Value* result = branch.add_result(some->type);
  result->name = some->name;
  return result;
}

ir::Value* Junction::join_values(const ir::Values& values) { return export_from(root_, values); }

Object Junction::join_data(const std::string& name, const Candidates& candidates,
                           const Object& first) {
  ir::Values values(candidates.size());
  const ir::Value* model = nullptr;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const auto& candidate = candidates[i];
    if (!candidate) continue;
    if (!candidate->is_data()) return disagreement(name, first, *candidate);
    ev_.in_region(*paths_[i].region,
                  [&] { return values[i] = ev_.dialect().to_value(ev_, *candidate); });
    if (model != nullptr && model->type != values[i]->type)
      return disagreement(name, first, *candidate);
    model = values[i];
  }
  return join_values(values);
}

Junction::Candidates Junction::in_one_form(Candidates candidates) {
  const auto part_count = [](const std::optional<Object>& object) {
    return object && object->entity() != nullptr ? object->entity()->parts().size() : SIZE_MAX;
  };
  const auto simplest = std::ranges::min(candidates, {}, part_count);
  for (size_t i = 0; simplest && i < candidates.size(); ++i) {
    std::optional<Object>& candidate = candidates[i];
    if (!candidate || candidate->entity() == nullptr || candidate->as<Blank>() != nullptr) continue;
    candidate = ev_.in_region(*paths_[i].region,
                              [&] { return ev_.dialect().conform(ev_, *candidate, *simplest); });
  }
  return candidates;
}

Object Junction::join_objects(const std::string& name, const Candidates& given) {
  const Candidates candidates = in_one_form(given);
  for (size_t i = 0; i < candidates.size(); ++i) {
    const auto* blank = candidates[i] ? candidates[i]->as<Blank>() : nullptr;
    const auto model = std::ranges::find_if(candidates, [&](const std::optional<Object>& other) {
      return blank != nullptr && other && other->entity() && blank->can_become(*other->entity());
    });
    if (model == candidates.end()) continue;
    Candidates filled = candidates;
    filled[i] = map_data(**model, [&](const Object& data) -> Object {
      return ir::Builder(*paths_[i].region, ev_.here()).placeholder(data.value()->type);
    });
    return join_objects(name, filled);
  }
  Objects present;
  for (const auto& candidate : candidates) {
    if (candidate) present.push_back(*candidate);
    if (candidate && candidate->as<Unknown>() != nullptr) return *candidate;
  }
  if (present.size() < candidates.size() && !ev_.dialect().keeps_partly_assigned()) {
    return make<Unknown>(Diagnostic{.message = cat(name, " is not assigned on every path")}, false);
  }
  const Object& first = present[0];
  const auto is_first = [&](const Object& object) { return object.is(first); };
  if (std::ranges::all_of(present, is_first) && is_visible(first, root_)) return first;
  if (first.is_data()) return join_data(name, candidates, first);

  // Host code could go on to change the copy, or what it was copied from.
  if (ev_.host_run() != nullptr && first.entity() != nullptr && first.entity()->is_mutable())
    return disagreement(name, first, present.back());

  std::vector<Candidates> columns(first.is_none() ? 0 : first.entity()->parts().size(),
                                  Candidates(candidates.size()));
  for (size_t i = 0; i < candidates.size(); ++i) {
    const auto& candidate = candidates[i];
    if (!candidate || (first.is_none() && candidate->is_none())) continue;
    const Entity* entity = candidate->entity();
    if (first.is_none() || entity == nullptr || !entity->same_form(*first.entity()))
      return disagreement(name, first, *candidate);
    const Objects parts = entity->parts();
    for (size_t part = 0; part < parts.size(); ++part) columns[part][i] = parts[part];
  }
  Objects parts;
  for (const Candidates& column : columns) {
    parts.push_back(join_objects(name, column));
    if (parts.back().as<Unknown>() != nullptr) return parts.back();
  }
  return first.entity()->with_parts(parts);
}

Path Junction::join() {
  if (paths_.size() == 1 && paths_[0].region == &root_) return paths_[0];
  Candidates results;
  for (const Path& path : paths_) results.emplace_back(path.value);
  Path joined{&root_, paths_[0].variables, paths_[0].exit, join_objects("the result", results)};
  for (const std::string& name : unsettled_names(paths_, root_)) {
    Candidates candidates;
    for (const Path& path : paths_) {
      const auto found = path.variables.find(name);
      candidates.push_back(found != path.variables.end() ? std::optional(found->second)
                                                         : std::nullopt);
    }
    fill_leftovers(candidates);
    const Object& value = joined.variables[name] = join_objects(cat('`', name, '`'), candidates);
    if (value.value() != nullptr && value.value()->name.empty()) value.value()->name = name;
  }
  return joined;
}

Object map_data(const Object& object, const std::function<Object(const Object&)>& change) {
  if (object.is_data()) return change(object);
  Objects parts = object.is_none() ? Objects() : object.entity()->parts();
  if (parts.empty()) return object;
  for (Object& part : parts) part = map_data(part, change);
  return object.entity()->with_parts(parts);
}

}  // namespace tilec::eval
