#include "passes/autodiff/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace tilec::passes::autodiff {
namespace {

using ir::Builder;
using ir::OpKind;
using ir::Value;
using ir::Values;

Value* named(Value* value, const char* name) {
  if (value->name.empty() && !value->constant()) value->name = name;
  return value;
}

class Schedule {
 public:
  /// Two slots hold the first state and the start of a stretch.
  Schedule(Builder& build, const Checkpoints& checkpoints, Value* count)
      : checkpoints_(checkpoints),
        zero_(build.integer(0, count->dtype())),
        one_(build.integer(1, count->dtype())) {
    const int64_t room = checkpoints.slots - 2;
    const int64_t most_digits = std::min<int64_t>(room, ir::bit_width(count->dtype()) - 2);
    stretch_ = build.integer(int64_t{1} << most_digits, count->dtype());
    base_ = build.integer(2, count->dtype());
    for (const int digits : {8, 4, 3, 2, 1}) {
      const int64_t base = room / digits + 1;
      const double covered = std::pow(base, digits);
      ensure(covered <= std::ldexp(1, static_cast<int>(most_digits)),
             "a count outgrows its stretch");
      Value* fits =
          build.apply(OpKind::Le, {count, build.integer(std::llround(covered), count->dtype())});
      base_ = build.apply(OpKind::Select, {fits, build.integer(base, count->dtype()), base_});
    }
    named(base_, "base");
  }

  /// Pops the state after `position`, and gives the position and the slot of the new top.
  Values pop(Builder& build, Value* position, Value* top, Value* is_last) const {
    Value* after = build.apply(OpKind::Add, {position, one_});
    Value* within = build.apply(OpKind::Rem, {after, stretch_});
    Value* restarts = build.apply(OpKind::Or, {is_last, build.apply(OpKind::Eq, {within, zero_})});
    return choose(
        build, restarts,
        [&](Builder&) {
          return Values{zero_, zero_};
        },
        [&](Builder& inner) {
          Value* digit = largest_power(inner, [&](Builder& test, Value* power) {
            Value* digits = test.apply(OpKind::Div, {within, power});
            return test.apply(OpKind::Eq, {test.apply(OpKind::Rem, {digits, base_}), zero_});
          });
          return Values{inner.apply(OpKind::Sub, {after, digit}),
                        inner.apply(OpKind::Sub, {top, one_})};
        });
  }

  /// From (position, slot, state...) on the stack, pushes until `goal` is on top.
  Values climb(Builder& build, Value* goal, const Values& start) const {
    const auto is_short = [&](Builder& test, const Values& now) {
      return test.apply(OpKind::Lt, {now[0], goal});
    };
    return repeat_while(build, start, is_short, [&](Builder& inner, const Values& now) {
      named(now[0], "reached");
      Value* gap = inner.apply(OpKind::Sub, {goal, now[0]});
      Value* within = inner.apply(OpKind::Rem, {gap, stretch_});
      Value* digit = largest_power(inner, [&](Builder& test, Value* power) {
        return test.apply(OpKind::Le, {base_, test.apply(OpKind::Div, {within, power})});
      });
      Value* stride = inner.apply(OpKind::Max, {digit, inner.apply(OpKind::Sub, {gap, within})});
      Values next = checkpoints_.advance(inner, now[0], named(stride, "stride"),
                                         {now.begin() + 2, now.end()});
      Value* slot = inner.apply(OpKind::Add, {named(now[1], "slot"), one_});
      checkpoints_.save(inner, slot, next);
      next.insert(next.begin(), {inner.apply(OpKind::Add, {now[0], stride}), slot});
      return next;
    });
  }

 private:
  /// Multiplies 1 by the base for as long as it `grows`.
  Value* largest_power(Builder& build, const std::function<Value*(Builder&, Value*)>& grows) const {
    return repeat_while(
        build, {one_}, [&](Builder& test, const Values& now) { return grows(test, now[0]); },
        [&](Builder& inner, const Values& now) {
          return Values{inner.apply(OpKind::Mul, {named(now[0], "power"), base_})};
        })[0];
  }

  const Checkpoints& checkpoints_;
  Value* zero_;
  Value* one_;
  Value* base_;
  Value* stretch_;  ///< a power of two, and no less than any count with another base
};

}  // namespace

Values visit_backwards(Builder& build, const Checkpoints& checkpoints, Value* count,
                       const Values& first, Values carried, const Visit& visit) {
  const Schedule schedule(build, checkpoints, count);
  Value* zero = build.integer(0, count->dtype());
  Value* last = build.apply(OpKind::Sub, {count, build.integer(1, count->dtype())});
  checkpoints.save(build, zero, first);
  carried.push_back(zero);
  carried = repeat(build, count, carried, [&](Builder& inner, Value* index, Values now) {
    Value* position = named(inner.apply(OpKind::Sub, {last, index}), "position");
    Values start = schedule.pop(inner, position, named(now.back(), "slot"),
                                inner.apply(OpKind::Eq, {index, zero}));
    std::ranges::copy(checkpoints.load(inner, start[1]), std::back_inserter(start));
    const Values top = schedule.climb(inner, position, start);
    now.pop_back();
    now = visit(inner, position, {top.begin() + 2, top.end()}, now);
    now.push_back(top[1]);
    return now;
  });
  carried.pop_back();
  return carried;
}

}  // namespace tilec::passes::autodiff
