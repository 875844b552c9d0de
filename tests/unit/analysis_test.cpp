#include <doctest/doctest.h>

#include "analysis/dependences.hpp"
#include "analysis/memory.hpp"
#include "ir/control.hpp"
#include "ir/parse.hpp"

namespace tilec::analysis {
namespace {

using ir::OpKind;
using ir::Shape;

/// A kernel from IR text, whose values are found by their names.
class Parsed {
 public:
  Parsed(std::string_view header, std::string_view body)
      : file_("test.ir", cat("kernel k(%x: array<1, f32>, %y: array<1, f32>, %n: i32, %c: bool) [",
                             header, "] {", kPrelude, body, '}')),
        kernel(std::move(ir::parse(file_)[0])) {
    const auto add = [&](const ir::Values& values) {
      for (ir::Value* value : values) named_[value->name] = value;
    };
    add(kernel.body->argument_values());
    ir::walk(*kernel.body, [&](const ir::Op& op) { add(ir::merged_values(op)); });
  }

  ir::Value* operator[](const std::string& name) const { return named_.at(name); }
  const ir::Op& op(OpKind kind, size_t nth = 0) const {
    return *ir::find_ops(*kernel.body, kind).at(nth);
  }

 private:
  static constexpr std::string_view kPrelude = R"(
    %zero = constant [0] : i32
    %one = constant [1] : i32
    %eight = constant [8] : i32
    %f = constant [0.0] : f32
    %all = constant [true] : bool
    %block = block_id : i32
    %first = mul %block, %eight : i32
    %iota = iota : 8xi32
    %firsts = broadcast %first : 8xi32
    %own = add %firsts, %iota : 8xi32
  )";

  SourceFile file_;
  std::unordered_map<std::string, ir::Value*> named_;

 public:
  const ir::Kernel kernel;
};

constexpr std::string_view kLanes = "launch=[block_dim=32, most_rank=1]";

}  // namespace

TEST_CASE("an affine form collects and cancels its terms") {
  const Parsed k("", "%less = sub %own, %firsts : 8xi32\n %next = add %first, %one : i32\n");
  const Integers integers(k.kernel);
  CHECK(integers.form(k["own"]).terms == std::map<Atom, int64_t>{{{}, 1}, {{k["block"]}, 8}});
  CHECK(integers.form(k["less"]).terms == std::map<Atom, int64_t>{{{}, 1}});
  CHECK(integers.form(k["next"]).constant == 1);
}

TEST_CASE("steps follow broadcasts and transposes, and any splat has none") {
  const Parsed k("", R"(
    %row = reshape %own : 1x8xi32
    %rows = broadcast %row : 4x8xi32
    %turned = permute %rows [axes=(1, 0)] : 8x4xi32
    %folded = reshape %own : 2x4xi32
    %splat = div %firsts, %firsts : 8xi32
    %down = sub %splat, %iota : 8xi32
    %squares = mul %iota, %iota : 8xi32
  )");
  const Integers integers(k.kernel);
  const auto steps = [&](const char* name) {
    return integers.progression(k[name]).value_or(Progression{{-9}}).steps;
  };
  CHECK(steps("rows") == Shape{0, 1});
  CHECK(steps("turned") == Shape{1, 0});
  CHECK(steps("down") == Shape{-1});
  CHECK_FALSE(integers.progression(k["folded"]));
  CHECK_FALSE(integers.progression(k["squares"]));
}

TEST_CASE("a progression survives widening only if it cannot have wrapped") {
  const Parsed k("", R"(
    %ns = broadcast %n : 8xi32
    %any = add %ns, %iota : 8xi32
    %top = constant [2147483644] : 8xi32
    %over = add %top, %iota : 8xi32
    %wide_own = cast %own : 8xi64
    %wide_any = cast %any : 8xi64
    %wide_over = cast %over : 8xi64
  )");
  const Integers integers(k.kernel);
  CHECK(integers.progression(k["any"]));
  CHECK(integers.progression(k["over"]));
  CHECK(integers.progression(k["wide_own"]));
  CHECK_FALSE(integers.progression(k["wide_any"]));
  CHECK_FALSE(integers.progression(k["wide_over"]));
}

TEST_CASE("ranges and divisors of counters, remainders and lanes") {
  const Parsed k(kLanes, R"(
    %lane = lane_id : i32
    %rest = mod %n, %eight : i32
    %signed = rem %n, %eight : i32
    %twice = add %n, %n : i32
    for %first, %n, %eight { (%i: i32) }
    for %zero, %eight, %one { (%j: i32) }
  )");
  const Integers integers(k.kernel);
  const auto ends = [&](const char* name) {
    const Interval range = integers.range(k[name]);
    return std::pair(range.low, range.high);
  };
  CHECK(ends("lane") == std::pair(0.0, 31.0));
  CHECK(ends("rest") == std::pair(0.0, 7.0));
  CHECK(ends("j") == std::pair(0.0, 7.0));
  CHECK(ends("i") == std::pair(0.0, Interval::kEndless));
  CHECK(ends("signed").first < 0);
  CHECK(known_multiple(k["i"]) == 8);
  CHECK(known_multiple(k["own"]) == 8);
  CHECK(known_multiple(k["j"]) == 1);
  CHECK(integers.is_fixed(k["twice"]));
  CHECK_FALSE(integers.is_fixed(k["first"]));
}

TEST_CASE("roots are found through views and branches") {
  constexpr std::string_view kBody = R"(
    %buffer = alloc [extents=(8)] : array<1, f32>
    %raw = raw_memory %y : array<1, f32>
    %either = if %c : array<1, f32> { yield %raw } { yield %buffer }
    scatter %either, %f, %all, %zero
  )";
  const Parsed apart("", kBody);
  CHECK(memory_roots(apart["either"]) == ir::Values{apart["buffer"], apart["y"]});
  CHECK(written_parameters(apart.kernel) == std::vector{false, true, false, false});
  CHECK_FALSE(may_alias(apart.kernel, apart["x"], apart["either"]));
  const Parsed aliased("arrays_may_alias", kBody);
  CHECK(may_alias(aliased.kernel, aliased["x"], aliased["either"]));
  CHECK_FALSE(may_alias(aliased.kernel, aliased["x"], aliased["buffer"]));
}

TEST_CASE("effects conflict unless both read or both accumulate, in memory that they share") {
  const Parsed k("stage=Cuda, gpu=[]", R"(
    %a = alloc [extents=(8), bytes=32] : array<1, f32>
    %b = alloc [extents=(8), offset=32, bytes=32] : array<1, f32>
    %reused = alloc [extents=(8), offset=16, bytes=32] : array<1, f32>
    %old = atomic %x, %f, %all, %zero : f32
  )");
  using enum Effect::Kind;
  const Effect adds = effects_of(k.op(OpKind::Atomic), false).at(0);
  CHECK(effects_of(k.op(OpKind::Atomic)).at(0).kind == Write);
  CHECK_FALSE(conflict(k.kernel, adds, adds));
  CHECK(conflict(k.kernel, adds, {Read, k["x"]}));
  CHECK_FALSE(conflict(k.kernel, {Write, k["a"]}, {Write, k["b"]}));
  CHECK(conflict(k.kernel, {Read, k["b"]}, {Write, k["reused"]}));
}

TEST_CASE("a history is not overwritten, and an update in place is") {
  const Parsed k("launch=[most_rank=1]", R"(
    for %zero, %n, %one { (%t: i32)
      %next = add %t, %one : i32
      %past = gather %x, %f, %all, %t : f32
      scatter %x, %past, %all, %next
      %now = gather %y, %f, %all, %t : f32
      scatter %y, %now, %all, %t
    }
  )");
  const Divergence divergence(k.kernel);
  const Dependences dependences(k.kernel, divergence);
  CHECK(dependences.overwriter(*k["past"]->op) == nullptr);
  CHECK(dependences.is_read_back(k.op(OpKind::Scatter, 0)));
  CHECK(dependences.overwriter(*k["now"]->op) == &k.op(OpKind::Scatter, 1));
  CHECK_FALSE(dependences.is_read_back(k.op(OpKind::Scatter, 1)));
}

TEST_CASE("blocks own their tiles unless those overlap") {
  const Parsed k("", R"(
    %zeros = constant [0.0] : 8xf32
    %mask = constant [true] : 8xbool
    %blocks = broadcast %block : 8xi32
    %sliding = add %blocks, %iota : 8xi32
    %tile = gather %x, %zeros, %mask, %own : 8xf32
    %window = gather %y, %zeros, %mask, %sliding : 8xf32
  )");
  const Divergence divergence(k.kernel);
  const Dependences dependences(k.kernel, divergence);
  CHECK(dependences.is_exclusive(*k["tile"]->op));
  CHECK_FALSE(dependences.is_exclusive(*k["window"]->op));
  CHECK(dependences.unread_axes() == std::set{1, 2});
}

TEST_CASE("what varies spreads through branches and around loops, and stops at a collective") {
  const Parsed k(kLanes, R"(
    %lane = lane_id : i32
    %low = lt %lane, %n : bool
    %chosen = if %low : i32 {
      %inside = neg %n : i32
      yield %inside
    } { yield %n }
    %a, %b, %kept = for %zero, %n, %one, %n, %n, %n : i32, i32, i32 { (%i: i32, %p: i32, %q: i32, %r: i32)
      %early = neg %p : i32
      yield %q, %lane, %r
    }
    %agreed = uniform %chosen : i32
  )");
  const Divergence divergence(k.kernel);
  for (const char* name : {"chosen", "early", "a", "b"}) CHECK(divergence.varies(k[name]));
  for (const char* name : {"inside", "i", "kept", "agreed"})
    CHECK_FALSE(divergence.varies(k[name]));
  CHECK(divergence.is_divergent(*k["inside"]->op));
  CHECK_FALSE(divergence.diverges(k.op(OpKind::For)));
}

}  // namespace tilec::analysis
