#include <doctest/doctest.h>

#include "ir/builder.hpp"
#include "ir/kernel.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"

namespace tilec::ir {
namespace {

int64_t folded(OpKind kind, int64_t a, int64_t b) {
  Region region;
  Builder builder(region);
  const Value* result = builder.apply(kind, {builder.integer(a), builder.integer(b)});
  return static_cast<int64_t>(result->constant().value().as_int());
}

}  // namespace

TEST_CASE("each kind of integer division folds by its own rule") {
  CHECK(folded(OpKind::Div, -7, 2) == -3);
  CHECK(folded(OpKind::Rem, -7, 2) == -1);
  CHECK(folded(OpKind::FloorDiv, -7, 2) == -4);
  CHECK(folded(OpKind::Mod, -7, 2) == 1);
  CHECK(folded(OpKind::CeilDiv, 7, 2) == 4);
  CHECK(folded(OpKind::Div, 7, 0) == 0);
}

TEST_CASE("integers wrap, and long shifts move every bit out") {
  CHECK(folded(OpKind::Add, INT32_MAX, 1) == INT32_MIN);
  CHECK(folded(OpKind::Shl, 1, 32) == 0);
  CHECK(folded(OpKind::Shr, -8, 40) == -1);
}

TEST_CASE("an integer equals itself, but a float may be NaN") {
  Kernel kernel;
  Value* n = kernel.add_parameter({"n", Type::scalar(DType::I32)});
  Value* x = kernel.add_parameter({"x", Type::scalar(DType::F32)});
  Builder builder(*kernel.body);
  for (const OpKind kind : {OpKind::Eq, OpKind::Le, OpKind::Ne, OpKind::Lt}) {
    const bool holds = kind == OpKind::Eq || kind == OpKind::Le;
    CHECK(builder.apply(kind, {n, n})->constant().value().is(holds ? 1 : 0));
    CHECK_FALSE(builder.apply(kind, {x, x})->constant());
  }
}

TEST_CASE("simplifying shares repeated work and drops what nothing needs") {
  Kernel kernel;
  Value* out = kernel.add_parameter({"out", Type::array(DType::F32, 1)});
  Value* x = kernel.add_parameter({"x", Type::scalar(DType::F32)});
  Builder builder(*kernel.body);
  builder.apply(OpKind::Sin, {x});
  Value* sum = builder.apply(OpKind::Add,
                             {builder.apply(OpKind::Exp, {x}), builder.apply(OpKind::Exp, {x})});
  builder.scatter(out, {builder.integer(0)}, sum);
  passes::simplify(kernel);
  CHECK(find_ops(*kernel.body, OpKind::Exp).size() == 1);
  CHECK(find_ops(*kernel.body, OpKind::Sin).empty());
  CHECK(find_ops(*kernel.body, OpKind::Scatter).size() == 1);
}

TEST_CASE("the verifier refuses operands of two types") {
  Kernel kernel;
  Value* x = kernel.add_parameter({"x", Type::scalar(DType::F32)});
  Value* n = kernel.add_parameter({"n", Type::scalar(DType::I32)});
  Builder(*kernel.body).create(OpKind::Add, {x, n}, {x->type});
  CHECK_THROWS_AS(verify(kernel, "a test"), InternalError);
}

}  // namespace tilec::ir
