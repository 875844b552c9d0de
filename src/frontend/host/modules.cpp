#include "frontend/host/modules.hpp"

#include <algorithm>
#include <utility>

#include "frontend/eval/containers.hpp"
#include "frontend/host/surveyor.hpp"
#include "frontend/host/trace.hpp"

namespace tilec::host {
namespace {

using eval::Call;
using eval::Members;

bool surveys(Call& call) { return dynamic_cast<Surveyor*>(&Run::of(call.ev)) != nullptr; }

Value* array_argument(const Call& call, const char* name) {
  if (call[name].value() == nullptr) call.ev.fail("this array has no memory");
  return call[name].value();
}

Values integers(Call& call, const Object& numbers) {
  Run& run = Run::of(call.ev);
  Values all;
  for (const Object& number : call.ev.items(numbers))
    all.push_back(run.to_value(call.ev, run.integer(call.ev, number)));
  return all;
}

/// A shape, however `torch.empty` and its kin were given it.
Object extents(Call& call) {
  Objects given = eval::tuple_or_single(call["size"]);
  if (given.size() == 1) given = eval::tuple_or_single(call.ev.known("the shape", given[0]));
  for (Object& extent : given) extent = Run::of(call.ev).integer(call.ev, extent);
  return eval::make_tuple(given);
}

Object view(Call& call) {
  Values operands = {array_argument(call, "memory")};
  for (const Object& part : {eval::make_tuple({call["offset"]}), call["shape"], call["steps"]})
    std::ranges::copy(integers(call, part), std::back_inserter(operands));
  const auto type = ir::Type::array(call.get<eval::DTypeObject>("dtype").dtype,
                                    static_cast<int>(operands.size() - 2) / 2);
  return Run::of(call.ev).scalars.emit(call.ev, OpKind::View, operands, type);
}

Object allocate(Call& call) {
  const Values shape = integers(call, call["shape"]);
  return Run::of(call.ev).perform(call.ev, OpKind::Allocate, shape,
                                  {ir::Type::array(call.get<eval::DTypeObject>("dtype").dtype, 1)},
                                  {.axis = static_cast<int>(shape.size())});
}

Object result(Call& call) {
  Values operands = integers(call, call["shape"]);
  operands.insert(operands.begin(), array_argument(call, "out"));
  Run& run = Run::of(call.ev);
  run.perform(call.ev, OpKind::Result, operands);
  const bool is_new = array_argument(call, "memory")->made_by(OpKind::Allocate) != nullptr;
  if (is_new && call.flag("is_whole"))
    run.perform(call.ev, OpKind::Place, {operands[0], array_argument(call, "memory")});
  return is_new;
}

Members memory_functions() {
  return eval::members({
      {"extents", "size", extents},
      {"allocate", "dtype, shape", allocate},
      {"view", "memory, dtype, offset, shape, steps", view},
      {"no_memory", "",
       [](Call& call) {
         return Run::of(call.ev).scalars.emit(call.ev, OpKind::NoArray, {},
                                              ir::Type::array(DType::U8, 1));
       }},
      {"result", "out, shape, memory, is_whole", result},
      {"clear", "array",
       [](Call& call) {
         return Run::of(call.ev).perform(call.ev, OpKind::Clear, {array_argument(call, "array")});
       }},
      {"read", "array",
       [](Call& call) {
         Value* array = array_argument(call, "array");
         Run& run = Run::of(call.ev);
         const Object element =
             run.perform(call.ev, OpKind::ReadBack, {array}, {ir::Type::scalar(array->dtype())});
         return run.scalars.convert(call.ev, element, python_dtype(element));
       }},
      {"address", "array",
       [](Call& call) {
         return Run::of(call.ev).scalars.emit(call.ev, OpKind::Address,
                                              {array_argument(call, "array")},
                                              ir::Type::scalar(DType::I64));
       }},
      {"overlap", "a, b",
       [](Call& call) {
         return Run::of(call.ev).scalars.emit(
             call.ev, OpKind::Overlaps, {array_argument(call, "a"), array_argument(call, "b")},
             ir::Type::scalar(DType::Bool));
       }},
  });
}

Object apply(Call& call) {
  static const std::map<std::string, OpKind> kKinds = {
      {"abs", OpKind::Abs},   {"ceil", OpKind::Ceil},   {"cos", OpKind::Cos},
      {"exp", OpKind::Exp},   {"floor", OpKind::Floor}, {"log", OpKind::Log},
      {"log2", OpKind::Log2}, {"max", OpKind::Max},     {"min", OpKind::Min},
      {"rint", OpKind::Rint}, {"sin", OpKind::Sin},     {"sqrt", OpKind::Sqrt},
      {"tanh", OpKind::Tanh}};
  DType dtype = DType::I64;
  for (const Object& number : call.rest("numbers")) dtype = std::max(dtype, python_dtype(number));
  return Run::of(call.ev).scalars.apply(call.ev, kKinds.at(call.string("name")),
                                        call.rest("numbers"), dtype);
}

/// On a GPU, that of the newest architecture that is built and that the card can run.
Object capability(Call& call) {
  Run& run = Run::of(call.ev);
  const std::vector<int>& built = run.settings.capabilities;
  const auto pair = [](int number) { return Objects{number / 10, number % 10}; };
  Objects parts = pair(built.back());
  if (surveys(call)) return eval::make_tuple(parts);
  const Object found = run.scalars.emit(call.ev, OpKind::Capability, {},
                                        ir::Type::scalar(DType::I64), {.axes = built});
  for (size_t i = built.size() - 1; i-- > 0;) {
    const Object is_it = run.binary(call.ev, eval::Operator::Eq, found, built[i]);
    for (const size_t part : {0, 1})
      parts[part] = run.scalars.select(call.ev, is_it, pair(built[i])[part], parts[part]);
  }
  return eval::make_tuple(parts);
}

Members number_functions() {
  const auto conversion = [](const char* name, DType dtype) -> eval::Builtin {
    return {name, "x", [dtype](Call& call) {
              return plain(Run::of(call.ev).scalars.convert(call.ev, call["x"], dtype));
            }};
  };
  return eval::members({
      {"apply", "name, *numbers", apply},
      conversion("to_int", DType::I64),
      conversion("to_float", DType::F64),
      {"integer", "x", [](Call& call) { return Run::of(call.ev).integer(call.ev, call["x"]); }},
      {"choose", "condition, a, b",
       [](Call& call) {
         return Run::of(call.ev).scalars.select(call.ev, call.ev.condition(call["condition"]),
                                                call["a"], call["b"]);
       }},
      {"truth", "x", [](Call& call) { return call.ev.condition(call["x"]); }},
      {"known", "condition",
       [](Call& call) { return call.ev.condition(call["condition"]).integer() == 1; }},
      {"is_constant", "x", [](Call& call) { return is_constant(call["x"]); }},
      {"constant", "x",
       [](Call& call) {
         return call["x"].value() != nullptr ? Run::of(call.ev).constant(call.ev, call["x"].value())
                                             : call["x"];
       }},
      {"span", "start, stop, step",
       [](Call& call) {
         return eval::make<eval::Range>(call["start"], call["stop"], call["step"]);
       }},
      {"capability", "", capability},
      {"processors", "",
       [](Call& call) {
         return Run::of(call.ev).scalars.emit(call.ev, OpKind::Processors, {},
                                              ir::Type::scalar(DType::I64));
       }},
  });
}

Recording recording(Call& call) {
  return surveys(call) ? Recording::Nothing : Trace::of(call.ev).recording;
}

Members control_functions() {
  return eval::members({
      {"require", "holds, *message",
       [](Call& call) {
         Run::of(call.ev).require(call.ev, call["holds"], call.rest("message"));
         return Object();
       }},
      {"refuse", "*message",
       [](Call& call) -> Object {
         call.ev.fail(join(call.rest("message"), "", eval::str), ErrorKind::Unsupported);
       }},
      {"note", "*message",
       [](Call& call) {
         if (!surveys(call))
           call.ev.program().note(
               {.location = call.ev.here(), .message = join(call.rest("message"), "", eval::str)});
         return Object();
       }},
      {"surveys", "", surveys},
      {"search", "configurations, attempt",
       [](Call& call) {
         return Run::of(call.ev).search(call.ev, call.ev.items(call["configurations"]),
                                        call["attempt"]);
       }},
      {"search_time", "",
       [](Call& call) {
         if (!surveys(call)) Trace::of(call.ev).compare_searches();
         return 0.0;
       }},
      {"differentiates", "", [](Call& call) { return recording(call) == Recording::Gradient; }},
      {"set_differentiates", "wanted",
       [](Call& call) {
         Trace::of(call.ev).recording =
             call.flag("wanted") ? Recording::Gradient : Recording::Overwritten;
         return Object();
       }},
      {"defer", "action",
       [](Call& call) {
         Trace::of(call.ev).defer(call.ev, [&] { call.ev.call(call["action"], {}); });
         return Object();
       }},
  });
}

}  // namespace

void add_modules(eval::Program& program) {
  program.add_native_module("_tilec", [](eval::Program&) {
    Members all = memory_functions();
    all.merge(number_functions());
    all.merge(control_functions());
    return eval::make<eval::NativeModule>("_tilec", all);
  });
  const auto add = [&](const std::string& module, const std::string& file) {
    program.add_native_module(module, [file](eval::Program& all) {
      return all.load_prelude(cat("frontend/host/library/", file, ".py"));
    });
  };
  for (const char* part : {"arrays", "complex", "dtypes", "gradients", "kernels", "numbers",
                           "operations", "recordings", "runtime", "sorting", "structures", "views"})
    add(cat("_tilec.", part), part);
  for (const auto& [module, file] : {std::pair{"torch", "torch"},
                                     {"numpy", "numpy"},
                                     {"cupy", "numpy"},
                                     {"cuda.tile", "cutile"},
                                     {"cuda.tile_experimental", "cutile"},
                                     {"warp", "warp"},
                                     {"argparse", "scripts"},
                                     {"os", "scripts"},
                                     {"pytest", "scripts"},
                                     {"triton", "scripts"}})
    add(eval::host_side_of(module), file);
  for (const std::string module :
       {"argparse", "cuda.tile_experimental", "cupy", "os", "pytest", "triton"}) {
    program.add_native_module(module, [module](eval::Program& all) {
      const auto made = std::make_shared<eval::NativeModule>(module, Members());
      if (module == "cupy")
        made->contents =
            all.native_module("numpy").value_or(Object()).as<eval::NativeModule>()->contents;
      made->is_partial = true;
      made->may_be_missing = module != "argparse" && module != "os";
      return made;
    });
  }
}

}  // namespace tilec::host
