#pragma once

#include <variant>

#include "ir/gpu.hpp"
#include "ir/host.hpp"
#include "ir/ir.hpp"

namespace tilec::ir {

struct Record;

/// Describes a parameter that no caller passes: zeros in the shape of a kept gradient or of its
/// array, which the launch allocates. Such parameters come last.
struct Marks {
  int gradient;  ///< by its index
  bool always;   ///< otherwise they are null when LaunchFact holds
};

/// An argument of an entry point, with the promises that a launch checks.
struct Parameter {
  std::string name;
  Type type;
  Shape extents = {};  ///< of an array or a list's items: kDynamic where not fixed
  Shape strides = {};
  bool wide_indices = false;  ///< extents and strides may exceed int32
  bool nullable = false;
  bool float_fields = false;     ///< an array of structs with floats in them, so it has a gradient
  std::string gradient_of = {};  ///< in a backward entry, the parameter whose gradient this is
  std::shared_ptr<const Record> element = {};  ///< of an array of vectors or structs
  std::shared_ptr<const Record> record = {};   ///< of the vector or struct that it is a part of
  std::string record_name = {};
  int64_t offset = 0;  ///< in the record
  std::optional<Marks> marks = {};
};

/// A `Constant` parameter's value, exported so that hosts can size their grids.
struct NamedConstant {
  std::string name;
  std::variant<bool, Int, double, std::string> value;
};

/// A grid counts blocks; or it counts lanes, row-major, and each run of block_dim is a block.
TILEC_NAMED_ENUM(GridKind, Blocks, Threads)

/// How far a kernel has come, which decides the forms that the verifier allows:
///   Source   as the front end makes it, with Customs
///   Inlined  no Custom is left
///   Settled  as the targets take it: narrow floats are widened, and lanes settled
///   Cpu      lanes have become loops
///   Cuda     it is one variant, and may have layouts and the GPU's operations
TILEC_NAMED_ENUM(Stage, Source, Inlined, Settled, Cpu, Cuda)

/// How a backward entry sums a gradient that several blocks add to:
///   Fastest        by further launches where they pay, and otherwise with atomics
///   Deterministic  in a fixed order, or not at all
///   Atomic         with atomics, in its one launch
TILEC_NAMED_ENUM(GradientSums, Fastest, Deterministic, Atomic)

struct LaunchForm {
  GridKind grid = GridKind::Blocks;
  int least_rank = 1;  ///< how many extents a grid must have
  int most_rank = 3;
  int block_dim = 0;  ///< the lanes of a block; 0 for a kernel that has no lanes
  int occupancy = 1;  ///< the blocks that its author expects on each multiprocessor
};

/// A helper on scalars and arrays, which a Call names. It reads nothing but its arguments.
struct Function {
  std::string name = {};
  /// On the CPU, the arguments that are vectors of lanes. With any, all its results are.
  std::vector<int> vectors = {};
  std::unique_ptr<Region> body = std::make_unique<Region>();
};

/// One entry point: a Python kernel under one signature. ir/fields.hpp lists its members again.
struct Kernel {
  std::string name;
  std::string python_name;
  Location location;
  std::vector<Parameter> parameters;
  std::vector<NamedConstant> constants;
  LaunchForm launch;
  bool arrays_may_alias = false;
  bool wants_backward = false;
  bool forbids_backward = false;  ///< even under --backward
  /// The inputs that get gradients; by default, every array of floats.
  std::optional<std::vector<std::string>> wrt = {};
  std::vector<std::string> keep_grads = {};   ///< the outputs whose gradients are not consumed
  std::vector<std::string> fresh_grads = {};  ///< the inputs whose gradients are set, not added to
  std::optional<GradientSums> sums = {};      ///< by default, as the command line says
  std::optional<GpuVariant> gpu = {};         ///< once the CUDA passes have it
  Stage stage = Stage::Source;
  /// Why the front end cannot vouch for a gradient. Asking for one is then this error.
  std::optional<Diagnostic> gradient_error = {};
  std::optional<Host> host = {};  ///< set for a host function
  bool is_internal = false;       ///< only host functions launch it, so it has no entry point
  /// Takes one argument for each parameter.
  std::unique_ptr<Region> body = std::make_unique<Region>();
  /// Takes the same arguments, and holds an Assert for each condition that a launch checks first.
  /// It may yield one bool, which the body reads as LaunchFact.
  std::unique_ptr<Region> requirements = std::make_unique<Region>();
  std::vector<Function> functions = {};  ///< each before those that call it

  /// Adds a parameter, and gives its value in the body.
  Value* add_parameter(Parameter parameter);
  /// How many of the parameters a caller passes.
  size_t passed_count() const;
  bool takes_grid() const { return !host || host->takes_grid; }
  /// A deep copy, for a target to rewrite.
  Kernel clone() const;
};

/// Whether it is a backward entry, or one of the launches of one that reach a gradient.
bool is_backward(const Kernel& kernel);

/// Kernels that go through the passes together.
using Module = std::vector<Kernel>;

}  // namespace tilec::ir
