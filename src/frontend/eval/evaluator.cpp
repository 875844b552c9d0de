#include "frontend/eval/evaluator.hpp"

#include "frontend/eval/host_run.hpp"
#include "frontend/eval/program.hpp"
#include "support/limits.hpp"

namespace tilec::eval {

Evaluator::Evaluator(Program& program) : program_(program) {}

Evaluator::Evaluator(Program& program, Dialect& dialect, ir::Region& body)
    : program_(program), dialect_(&dialect), region_(&body) {
  outermost_.mode = Mode::Kernel;
}

Evaluator::Evaluator(Program& program, HostRun& run, ir::Region& body)
    : program_(program), dialect_(&run), run_(&run), region_(&body) {
  outermost_.mode = Mode::Launching;
}

Dialect& Evaluator::dialect() const {
  if (dialect_ == nullptr) fail("this can be evaluated only inside a kernel");
  return *dialect_;
}

Location Evaluator::here() const { return frame_->location; }

void Evaluator::fail(std::string message, ErrorKind kind) const {
  throw CompileError(kind, here(), std::move(message));
}

int64_t Evaluator::constant_int(const Object& object, std::string_view what) {
  if (host_run() != nullptr && object.value() != nullptr)
    return constant_int(run_->constant(*this, object.value()), what);
  const auto number = object.integer();
  if (!number) {
    fail(cat(what, " must be an integer constant, not ",
             object.value() != nullptr ? "a run-time " : "", type_name(object)));
  }
  if (!ir::fits(*number, ir::DType::I64)) fail(cat(what, " is too large"), ErrorKind::Value);
  return static_cast<int64_t>(*number);
}

Object Evaluator::at(const Span& span, const std::function<Object()>& action) {
  const Swap place(frame_->location.span, span_for(span));
  return action();
}

Object Evaluator::in_mode(Mode mode, const std::function<Object()>& action) {
  const Swap swap(frame_->mode, mode);
  return action();
}

Object Evaluator::in_region(ir::Region& region, const std::function<Object()>& action) {
  const Swap swap(region_, &region);
  return action();
}

void Evaluator::in_scope(const std::shared_ptr<Locals>& scope,
                         const std::function<void()>& action) {
  Frame frame = frame_for(scope, frame_->mode);
  const Swap swap(frame_, &frame);
  const Swap region(region_, region_);
  action();
}

Evaluator::Frame Evaluator::frame_for(const std::shared_ptr<Locals>& scope, Mode mode) const {
  if (depth_ >= limits::kCallDepth) {
    fail(cat("calls are nested more than ", limits::kCallDepth,
             " deep; recursion must end at compile time"),
         ErrorKind::Recursion);
  }
  return {scope, mode, frame_->function, here(), scope->module.is_prelude};
}

void Evaluator::count_step() {
  if (++steps_ > limits::kSteps) {
    fail(cat("evaluation takes more than ", limits::kSteps,
             " steps; too much is unrolled or inlined"),
         ErrorKind::Limit);
  }
}

}  // namespace tilec::eval
