#include "codegen/cpu/lane_printer.hpp"

#include <algorithm>
#include <utility>

#include "analysis/integers.hpp"
#include "codegen/common/spelling.hpp"
#include "codegen/cpu/columns.hpp"
#include "codegen/cpu/split_lanes.hpp"
#include "ir/access.hpp"
#include "ir/queries.hpp"
#include "passes/components.hpp"

namespace tilec::codegen::cpu {

using ir::Op;
using ir::OpKind;
using ir::Value;

namespace {

/// The text of an access's index along an axis.
std::string as_index(const Op& access, int axis, const std::string& text) {
  return std::ranges::count(access.attributes.axes, axis) != 0 ? cat("tilec::ramp(", text, ')')
                                                               : text;
}

/// Whether a Select is `i < 0 ? i + extent : i`, of an index that changes on each trip of the loop
/// around. A branch then costs less, but the C++ compiler would not move one out of a loop.
bool wraps_new_index(const Op& select, const std::unordered_set<const Value*>& indices) {
  const Value* index = analysis::before_wrapping(select.result());
  const Op* sum = select.operands[1]->made_by(OpKind::Add);
  if (index == nullptr || sum == nullptr || sum->operands[0] != index) return false;
  const ir::Region* region = select.parent;
  while (region != index->home() && region->parent->kind == OpKind::If)
    region = region->parent->parent;
  const Value* length = sum->operands[1];
  const Op* cast = length->made_by(OpKind::Cast);
  const bool is_extent = cast != nullptr && cast->operands[0]->made_by(OpKind::Extent) != nullptr;
  return region == index->home() &&
         (is_extent || (length->constant() && indices.contains(select.result())));
}

}  // namespace

LanePrinter::LanePrinter(Writer& writer, const ir::Kernel& kernel)
    : BodyPrinter(writer, *kernel.body), kernel(kernel), rows(row_rank(kernel)) {
  for (const char* own : {"packed", "block", "scratch", "lane"}) names.fresh(own);
  if (rows > 0) names.fresh("threads");
  const auto note_indices = [&](const Op& op) {
    if (ir::Access::matches(op)) indices_.insert(op.operands.begin(), op.operands.end());
  };
  ir::walk(*kernel.body, note_indices);
  for (const ir::Function& function : kernel.functions) ir::walk(*function.body, note_indices);
}

void LanePrinter::print_rows() {
  if (rows == 0) return print(*kernel.body);
  const bool by_columns = goes_by_columns(kernel);
  out.open("for (tilec::cpu::", by_columns ? "Column" : cat("Row<", rows, '>'),
           " threads(arguments.grid, block, ",
           kernel.launch.block_dim / (by_columns ? kColumnThreads : 1),
           "); threads.count > 0; ++threads)");
  print(*kernel.body);
  out.close();
}

Terms LanePrinter::terms(const ir::Values& values) const {
  Terms all;
  for (const Value* value : values) all.push_back(term(value));
  return all;
}

std::optional<std::string> LanePrinter::expression(const Op& op) {
  const int axis = op.attributes.axis;
  switch (op.kind) {
    case OpKind::BlockId: return cat("tilec::cpu::block_id(arguments.grid, block, ", axis, ')');
    case OpKind::GridExtent: return cat("static_cast<int32_t>(arguments.grid.extent[", axis, "])");
    case OpKind::PoolThreads: return "int64_t{tilec::cpu::thread_limit()}";
    case OpKind::LaneId: return lane_;
    case OpKind::Select:
      if (!wraps_new_index(op, indices_)) return BodyPrinter::expression(op);
      return cat("tilec::rarely(", text(op.operands[0]), ") ? ", text(op.operands[1]), " : ",
                 text(op.operands[2]));
    case OpKind::ThreadId:
      return rows > 0 ? cat("threads.first[", axis, ']')
                      : cat(thread_ids.at(axis), '[', lane_, ']');
    case OpKind::ActiveLanes:
      if (rows > 0) return "threads.count";
      if (kernel.launch.grid == ir::GridKind::Blocks) return cat(kernel.launch.block_dim);
      return cat("tilec::cpu::active_lanes(arguments.grid, block, ", kernel.launch.block_dim, ')');
    default: return BodyPrinter::expression(op);
  }
}

std::string LanePrinter::declare(const Value* like, const Value* initial) {
  if (!varies(like)) return BodyPrinter::declare(like, initial);
  std::string name = fresh_name(like);
  out.line("auto ", name, " = ",
           group.spread(initial != nullptr ? term(initial) : Term{type_text(like->dtype()) + "{}"}),
           ';');
  return name;
}

void LanePrinter::assign(const Value* variable, const Value* value) {
  if (!varies(variable)) return BodyPrinter::assign(variable, value);
  out.line(text(variable), " = ", group.spread(term(value)), ';');
}

void LanePrinter::define_term(const Value* value, const Term& term) {
  if (!term.is_vector) return define(value, term.text);
  bind(value, fresh_name(value));
  out.line("auto ", text(value), " = ", term.text, ';');
}

void LanePrinter::remark(const Op& op, const std::string& message, std::vector<std::string> notes) {
  const Location& where = op.location.span.file != nullptr ? op.location : kernel.location;
  if (!remarked_.insert(short_position(where.span) + message).second) return;
  remarks.push_back({Severity::Remark, ErrorKind::Unsupported, where,
                     cat("on the CPU, in `", kernel.name, "`, ", message), std::move(notes)});
}

Term LanePrinter::vector_term(const Op& op) {
  if (op.kind == OpKind::LaneId) return {"lane.index()", true};
  if (op.kind == OpKind::ThreadId)
    return {cat("lane.load(", thread_ids.at(op.attributes.axis), ')'), true};
  Term made = elementwise_term(op, terms(op.operands), group);
  if (!has_vector_form(op))
    remark(op, cat("this `", op.kind, "` of ", op.operands[0]->dtype(),
                   " has no SIMD form, and takes an element at a time"));
  return made;
}

void LanePrinter::print_assertion(const Op& op) {
  const Term condition = term(op.operands[0]);
  const Term fails = {"!" + operand_text(condition.text), condition.is_vector};
  out.line("if (", fails.is_vector ? cat("tilec::any_of(", group.where(fails), ')') : fails.text,
           ") return ", quoted(cat(short_position(op.location.span), ": ", op.attributes.text)),
           ';');
}

void LanePrinter::print_printf(const Op& op) {
  std::vector<std::string> arguments = {quoted(op.attributes.text)};
  for (const Value* value : op.operands) {
    const bool is_long = value->dtype() == ir::DType::I64 || value->dtype() == ir::DType::U64;
    const char* sign = value->dtype() == ir::DType::U64 ? "unsigned " : "";
    arguments.push_back(is_long ? cat("static_cast<", sign, "long long>(", text(value), ')')
                                : text(value));
  }
  out.line("printf(", join(arguments), ");");
  out.line("fflush(stdout);");
}

void LanePrinter::print_fence(const Op& op) {
  if (op.kind != OpKind::Atomic && op.attributes.order != ir::MemoryOrder::Weak)
    out.line("tilec::cpu::fence();");
}

const std::string& LanePrinter::open_lock() {
  if (lock_.empty()) out.line("tilec::cpu::Lock ", lock_ = names.fresh("lock"), ';');
  return lock_;
}

void LanePrinter::close_lock(const Op& atomic) {
  if (!lock_.empty() && !atomic.attributes.keeps_lock)
    out.line(std::exchange(lock_, ""), ".release();");
}

std::string LanePrinter::runs_of(const Op& access, const ir::Values& indices) {
  const auto is_vector = [&](const Value* index) { return varies(index); };
  const Value* index = indices.back();
  const Value* plain = analysis::before_wrapping(index);
  if (plain != nullptr && index->made_by(OpKind::Select) != nullptr) index = plain;
  if (access.kind == OpKind::Scatter || !access.attributes.axes.empty() || !varies(index) ||
      index->dtype() != ir::DType::I32 || std::ranges::count_if(indices, is_vector) != 1)
    return "";
  const std::string mask = group.where(term(access.operands[2]));
  auto& [scope, name] = runs_[{index, mask}];
  if (scope == nullptr || !scope->encloses(access.parent)) {
    scope = access.parent;
    name = names.fresh("runs");
    out.line("auto ", name, " = tilec::cpu::find_runs(", mask, ", ", text(index), ");");
  }
  return name;
}

bool LanePrinter::print_components(const Op& op) {
  if (components_left_ > 0) return components_left_-- > 0;
  std::vector<const Op*> parts = passes::components_from(op);
  const bool by_columns = op.attributes.by_columns;
  if (parts.empty() && by_columns) parts = {&op};
  if (parts.empty()) return false;
  const ir::Values indices(op.operands.begin() + kFirstIndex,
                           op.operands.end() - (by_columns ? 0 : 1));
  if (std::ranges::none_of(indices, [&](const Value* index) { return varies(index); }))
    return false;
  components_left_ = static_cast<int>(parts.size()) - 1;
  std::vector<std::string> arguments = {text(op.operands[0]), group.where(term(op.operands[2]))};
  const auto value = [&](const Op* part) { return group.spread(term(part->operands[1])); };
  if (op.is(ir::Writes)) arguments.push_back(cat('{', join(parts, ", ", value), '}'));
  const std::string runs = by_columns ? "" : runs_of(op, indices);
  if (!runs.empty()) arguments.push_back(runs);
  if (op.kind == OpKind::Atomic) arguments.insert(arguments.begin(), open_lock());
  for (int axis = 0; axis < std::ssize(indices); ++axis)
    arguments.push_back(as_index(op, axis, text(indices[axis])));
  const char* form = by_columns ? "_columns<" : (runs.empty() ? "_components<" : "_runs<");
  const std::string call = cat("tilec::cpu::", op.kind == OpKind::Atomic ? "add" : cat(op.kind),
                               form, parts.size(), ">(", join(arguments), ");");
  if (op.is(ir::Writes)) {
    out.line(call);
    close_lock(*parts.back());
    return true;
  }
  const std::string name = fresh_name(op.result());
  out.line("auto ", name, " = ", call);
  for (size_t i = 0; i < parts.size(); ++i) bind(parts[i]->result(), cat(name, '[', i, ']'));
  return true;
}

void LanePrinter::print_access(const Op& op) {
  if (print_components(op)) return;
  const bool is_used =
      !op.results.empty() && (op.kind == OpKind::Gather || use_count(op.result()) > 0);
  Terms operands = terms(op.operands);
  if (const int length = op.attributes.picks) {
    std::vector<std::string> row = texts_of({operands.begin() + kFirstIndex, operands.end()});
    const std::string column = std::exchange(row.back(), "0");
    return define_term(op.result(), {cat("tilec::cpu::pick<", length, ">(&tilec::at(",
                                         operands[0].text, ", ", join(row), "), ", column, ')'),
                                     true});
  }
  for (int axis = 0; axis < op.operands[0]->rank(); ++axis)
    operands[kFirstIndex + axis].text = as_index(op, axis, operands[kFirstIndex + axis].text);
  std::string lock = op.attributes.keeps_lock ? open_lock() : lock_;
  if (!shared_lock.empty()) lock = shared_lock;
  if (op.attributes.scope == ir::MemoryScope::Block) lock = "tilec::cpu::kNoLock";
  const Term access = access_term(op, operands, group, is_used, lock);
  print_fence(op);
  is_used ? define_term(op.result(), access) : out.line(access.text, ';');
  close_lock(op);
  print_fence(op);
}

void LanePrinter::print_varying(const Op& op) {
  constexpr size_t kLongestInPlace = 60;
  const Value* result = op.result();
  const Term made = vector_term(op);
  const auto next = std::next(op.position);
  const bool is_stored = next != op.parent->ops.end() && (*next)->kind == OpKind::SetElement;
  if (result->name.empty() && use_count(result) == 1 && operands_.contains(result) &&
      (made.text.size() <= kLongestInPlace || is_stored))
    return bind(result, made.text);
  mention(op);
  define_term(result, made);
}

void LanePrinter::print_divergent_branch(const Op& op) {
  for (const auto& result : op.results) bind(result.get(), declare(result.get(), nullptr));
  const Group outer = group;
  for (const auto& arm : op.regions) {
    if (arm->ops.empty() && arm->yields.empty()) continue;
    const bool is_else = arm == op.regions[1];
    group.active = names.fresh(is_else ? "others" : "those");
    out.open("if (auto ", group.active, " = ",
             outer.where({(is_else ? "!" : "") + text(op.operands[0]), true}), "; tilec::any_of(",
             group.active, "))");
    print(*arm);
    for (size_t i = 0; i < op.results.size(); ++i) {
      const std::string& result = text(op.result(i));
      const std::string value = group.spread(term(arm->yields[i]));
      out.line(
          result, " = ",
          is_else ? cat("tilec::select(", group.active, ", ", value, ", ", result, ')') : value,
          ';');
    }
    out.close();
  }
  group = outer;
}

/// A lane also stops when its index would wrap around.
void LanePrinter::advance_index(const ir::Loop& loop) {
  const std::string& index = text(loop.index());
  const std::string next = cat("tilec::add(", index, ", ", group.spread(term(loop.step())), ')');
  const double step = loop.step()->constant().value_or(ir::Scalar()).as_float();
  if (std::abs(step) != 1)
    out.line(group.active, " = ",
             group.where({step > 0 ? cat(index, " < ", next) : cat(next, " < ", index), true}),
             ';');
  out.line(index, " = ", next, ';');
}

void LanePrinter::print_divergent_loop(Op& op) {
  const ir::Loop loop(op);
  declare_carried(op);
  if (op.kind == OpKind::For) bind(loop.index(), declare(loop.index(), loop.start()));
  const std::string outer = std::exchange(group.active, names.fresh("looping"));
  out.open("for (auto ", group.active, " = ", outer, ";;)");
  Term goes_on;
  if (op.kind == OpKind::For) {
    const std::string& index = text(loop.index());
    const std::string stop = group.spread(term(loop.stop()));
    const bool rises = loop.step()->constant().value_or(ir::Scalar()).as_float() > 0;
    goes_on = {rises ? cat(index, " < ", stop) : cat(stop, " < ", index), true};
  } else {
    print(loop.test());
    goes_on = term(loop.test().yields[0]);
  }
  out.line(group.active, " = ", group.where(goes_on), ';');
  out.line("if (!tilec::any_of(", group.active, ")) break;");
  print(loop.body());
  Terms next = terms(loop.body().yields);
  for (size_t i = 0; i < next.size(); ++i) {  // a variable may be assigned before it is read
    if (loop.next(i)->region == &loop.body()) next[i].text = declare(loop.next(i), loop.next(i));
  }
  for (size_t i = 0; i < next.size(); ++i) {
    const std::string& variable = text(op.result(i));
    out.line(variable, " = tilec::select(", group.active, ", ", group.spread(next[i]), ", ",
             variable, ");");
  }
  if (op.kind == OpKind::For) advance_index(loop);
  out.close();
  group.active = outer;
}

void LanePrinter::start_vectors(const ir::Region& region, const ir::Values& varying,
                                Group counter) {
  ir::walk(region, [&](const Op& op) {
    for (const Value* operand : op.operands) {
      const bool joins = op.is(ir::Elementwise) || op.kind == OpKind::SetElement ||
                         operand->made_by(OpKind::Ramp) != nullptr;
      if (joins && operand->home() == op.parent) operands_.insert(operand);
    }
  });
  if (counter.active.empty()) operands_.insert(region.yields.begin(), region.yields.end());
  divergence_ = std::make_unique<analysis::Divergence>(region, varying);
  group = std::move(counter);
}

void LanePrinter::end_vectors() {
  group = {};
  divergence_ = nullptr;
  operands_.clear();
  runs_.clear();
}

void LanePrinter::print_function(const ir::Function& function, std::string_view qualifiers,
                                 std::vector<std::string> parameters) {
  if (!function.vectors.empty()) {
    ir::Values varying;
    for (const int i : function.vectors) varying.push_back(function.body->argument(i));
    start_vectors(*function.body, varying, {"lane", names.fresh("active")});
    out.line("template <int ", names.fresh("kLanes"), '>');
    parameters = {"[[maybe_unused]] tilec::Group<kLanes> lane",
                  "[[maybe_unused]] tilec::Mask<kLanes> " + group.active};
  }
  BodyPrinter::print_function(function, qualifiers, parameters);
  end_vectors();
}

std::vector<std::string> LanePrinter::call_context() const {
  return group ? std::vector{group.name, group.active} : std::vector<std::string>();
}

std::string LanePrinter::parameter_type(const Value* value) const {
  const std::string type = type_text(value->type);
  return varies(value) ? cat("tilec::Vec<", type, ", kLanes>") : type;
}

void LanePrinter::open_vector_loop(Op& loop) {
  start_vectors(loop.region(), {}, {"lane", names.fresh("active")});
  const std::string& count = text(ir::Loop(loop).stop());
  out.open("for (tilec::Groups",
           loop_arguments(loop.attributes.lane_bytes, kernel.launch.block_dim), " lane; lane < ",
           count, "; ++lane)");
  out.line("[[maybe_unused]] auto ", group.active, " = lane.below(", count, ");");
}

void LanePrinter::print_lane_loop(Op& loop) {
  if (loop.attributes.lane_bytes > 0) {
    remark(loop, cat("threads run as SIMD lanes",
                     goes_by_columns(kernel) ? ", along the grid's first axis" : ""));
    open_vector_loop(loop);
  } else {
    remark(loop, "threads run one at a time: " + loop.attributes.text);
    out.open("for (int lane = 0; lane < ", text(ir::Loop(loop).stop()), "; ++lane)");
  }
  lane_ = "lane";
  print(loop.region());
  out.close();
  lane_ = "0";
  end_vectors();
}

void LanePrinter::print(Op& op) {
  if (is_lane_loop(op)) return print_lane_loop(op);
  if (op.is(ir::Pure) || op.kind == OpKind::Element)
    return varies(op.result()) ? print_varying(op) : BodyPrinter::print(op);
  if (op.kind == OpKind::Prefetch)
    return out.line("tilec::cpu::prefetch_at(", join(texts(op.operands)), ");");
  if (op.kind == OpKind::PrefetchRow)
    return out.line("tilec::cpu::prefetch_row_after(", join(texts(op.operands)), ");");
  if (op.kind == OpKind::NextLaneIf)
    return out.line("if (!", operand_text(text(op.operands[0])), ") break;");
  mention(op);
  if (ir::Access::matches(op)) return print_access(op);
  if (op.kind == OpKind::Assert) return print_assertion(op);
  if (op.kind == OpKind::Print) return print_printf(op);
  if (op.kind == OpKind::Routine)
    return out.line("tilec::cpu::routines::", op.attributes.text, '<', join(op.attributes.extents),
                    ">(", join(texts(op.operands)), ");");
  if (op.kind == OpKind::SyncLanes) return;  // the loop over the lanes has ended before it
  if (op.kind == OpKind::Native && op.attributes.scope == ir::MemoryScope::Block) {
    const bool knows_cpus = op.attributes.text.find("__CUDA_ARCH__") != std::string::npos;
    throw CompileError(
        {.kind = knows_cpus ? ErrorKind::NeedsOneLane : ErrorKind::Unsupported,
         .location = op.location,
         .message = "the lanes of a block work together in this native snippet, and "
                    "on the CPU they run one after another",
         .notes = {knows_cpus
                       ? "its version for the CPU needs `block_dim=1`"
                       : "put each barrier in a snippet of its own, or use `--target cuda`"}});
  }
  if (!divergence_ || !divergence_->diverges(op)) return BodyPrinter::print(op);
  op.kind == OpKind::If ? print_divergent_branch(op) : print_divergent_loop(op);
}

}  // namespace tilec::codegen::cpu
