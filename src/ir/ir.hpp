#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/named_enum.hpp"
#include "ir/scalar.hpp"
#include "ir/type.hpp"
#include "support/diagnostic.hpp"

namespace tilec::ir {

enum class OpKind : uint8_t {
#define OP(kind, ...) kind,
#include "ir/ops.def"
#undef OP
};

enum Trait : unsigned {
  None = 0,
  Pure = 1U << 0U,         ///< depends on its operands alone, and is safe to run anywhere
  Elementwise = 1U << 1U,  ///< operands and result have one shape
  Commutative = 1U << 2U,
  Costly = 1U << 3U,  ///< worth keeping rather than computing twice
  Reads = 1U << 4U,
  Writes = 1U << 5U,
  Control = 1U << 6U,      ///< has the effects of its regions
  Gpu = 1U << 7U,          ///< only the CUDA passes make it
  Cpu = 1U << 8U,          ///< only the CPU passes make it
  SourceOnly = 1U << 9U,   ///< gone once custom calls are inlined
  HostOnly = 1U << 10U,    ///< only a host function has it
  Rearranges = 1U << 11U,  ///< the result only repeats or reorders the elements of its operand
};

std::string to_string(OpKind kind);
bool has_trait(OpKind kind, Trait trait);

TILEC_NAMED_ENUM(Rounding, Nearest, Zero, Down, Up, NearestAway, Approximate)
TILEC_NAMED_ENUM(AtomicKind, Add, Min, Max, And, Or, Xor, Exchange, CompareExchange)
TILEC_NAMED_ENUM(MemoryOrder, Weak, Relaxed, Acquire, Release, AcquireRelease)
TILEC_NAMED_ENUM(MemoryScope, Block, Device, System)
/// When a GPU's L2 cache is to give up the lines of an access.
TILEC_NAMED_ENUM(Eviction, Usual, First, Last)

/// As the runtime spells it.
std::string to_string(AtomicKind kind);

/// The compile-time operands of an operation.
struct Attributes {
#define ATTRIBUTE(type, name, initial) type name = initial;
#include "ir/attributes.def"
#undef ATTRIBUTE

  bool operator==(const Attributes&) const = default;
};

enum class Attribute : uint8_t {
#define ATTRIBUTE(type, name, initial) name,
#include "ir/attributes.def"
#undef ATTRIBUTE
};

/// Whether ops.def gives this kind of operation the attribute.
bool takes_attribute(OpKind kind, Attribute attribute);

struct Op;
struct Region;

/// The result of an operation, or an argument of a region.
struct Value {
  Type type;
  Op* op = nullptr;          ///< set for a result
  Region* region = nullptr;  ///< set for an argument
  std::string name = {};     ///< the Python variable that first held it, if any

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  int rank() const { return type.rank(); }
  /// Its place among its operation's results or its region's arguments.
  int index() const;
  /// The operation that makes it, if that is of this kind.
  Op* made_by(OpKind kind) const;
  /// What every element is, if it comes from a Constant.
  std::optional<Scalar> constant() const;
  /// The region in which it comes to exist.
  Region* home() const;
};

using Values = std::vector<Value*>;
using OpList = std::list<std::unique_ptr<Op>>;

/// Operations that run in order. They may use any value of an enclosing region.
struct Region {
  Op* parent = nullptr;
  std::vector<std::unique_ptr<Value>> arguments;
  OpList ops;
  Values yields;

  Value* argument(size_t index) const { return arguments[index].get(); }
  Values argument_values() const;
  Value* add_argument(Type type, std::string name = "");
  /// Whether `inner` is this region or lies inside it.
  bool encloses(const Region* inner) const;
};

struct Op {
  OpKind kind = OpKind::Constant;
  Values operands;
  std::vector<std::unique_ptr<Value>> results;
  std::vector<std::unique_ptr<Region>> regions;
  Attributes attributes;
  Location location;
  Region* parent = nullptr;
  OpList::iterator position;  ///< in the parent's list

  bool is(Trait trait) const { return has_trait(kind, trait); }
  Value* result(size_t index = 0) const { return results[index].get(); }
  Values result_values() const;
  Region& region(size_t index = 0) const { return *regions[index]; }
  Value* add_result(Type type);
  Region& add_region();

  /// Destroys the operation. Its results must have no uses left.
  void erase();
  void move_before(Region& region, OpList::iterator where);
};

/// Visits every operation in program order, each before those inside it. The visitor may erase
/// nothing but may insert anywhere.
void walk(const Region& region, const std::function<void(Op&)>& visit);
/// The operations of one kind, in the order of `walk`.
std::vector<Op*> find_ops(const Region& region, OpKind kind);
/// Visits every operand and every yield, as a slot that may be assigned.
void for_each_use(Region& region, const std::function<void(Value*&)>& visit);
/// The same for one operation's operands, and all that is inside it.
void for_each_use(Op& op, const std::function<void(Value*&)>& visit);

using ValueMap = std::unordered_map<const Value*, Value*>;

/// What `map` makes of a value, following chains; the value itself if it has no entry.
Value* mapped(const ValueMap& map, Value* value);
void replace_uses(Region& region, const ValueMap& map);

/// Whether running the operation, or anything inside it, can be observed other than by its results.
bool has_effects(const Op& op);

}  // namespace tilec::ir
