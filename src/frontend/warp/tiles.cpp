#include "frontend/warp/tiles.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "frontend/warp/dialect.hpp"

namespace tilec::warp {
namespace {

std::shared_ptr<Buffer> make_buffer(Evaluator& ev, const Type& type) {
  ir::Region& storage = *Warp::of(ev).storage;
  ir::Builder build =
      storage.ops.empty() ? ir::Builder(storage) : ir::Builder::before(*storage.ops.front());
  build.location = ev.here();
  const auto buffer = std::make_shared<Buffer>(Buffer{type, {}});
  for (const Leaf& leaf : leaves_of(type.element()))
    buffer->planes.push_back(build.alloc(leaf.dtype, type.shape));
  return buffer;
}

Value* load_whole(ir::Builder& build, Value* plane) {
  return build.load(plane, build.origin(plane), plane->op->attributes.extents, nullptr,
                    {.in_bounds = true});
}

Values starts_of(Evaluator& ev, const View& view) {
  return flatten(ev, eval::make_tuple(view.starts));
}

Value* look_through(Evaluator& ev, const View& view, Value* whole) {
  ir::Builder build = ev.builder();
  switch (view.kind) {
    case View::Kind::Window: return build.extract(whole, starts_of(ev, view), view.to);
    case View::Kind::Transpose: return build.transpose(whole);
    case View::Kind::Broadcast: return build.broadcast(whole, view.to);
    case View::Kind::Reshape: break;
  }
  return build.reshape(whole, view.to);
}

/// `whole` with what `views` show of it replaced.
Value* write_through(Evaluator& ev, std::span<const View> views, Value* whole, Value* part) {
  if (views.empty()) return part;
  const View& view = views[0];
  Value* seen = write_through(ev, views.subspan(1), look_through(ev, view, whole), part);
  ir::Builder build = ev.builder();
  switch (view.kind) {
    case View::Kind::Window: return build.insert(whole, seen, starts_of(ev, view));
    case View::Kind::Transpose: return build.transpose(seen);
    case View::Kind::Broadcast:
      if (ir::element_count(view.from) != ir::element_count(view.to))
        ev.fail("a broadcast tile cannot be written as a whole");
      break;
    case View::Kind::Reshape: break;
  }
  return build.reshape(seen, view.from);
}

/// The indices in a tile of shape `from` of the element that a reshape of it has at `indices`.
Values unreshaped(ir::Builder& build, const View& view, const Values& indices) {
  const Shape strides = ir::row_major_strides(view.to);
  const Shape sources = ir::row_major_strides(view.from);
  Value* linear = build.integer(0);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (view.to[axis] > 1)
      linear = build.apply(
          OpKind::Add,
          {linear, build.apply(OpKind::Mul, {indices[axis], build.integer(strides[axis])})});
  }
  Values result;
  for (size_t axis = 0; axis < sources.size(); ++axis) {
    size_t same = 0;
    while (same < indices.size() &&
           (strides[same] != sources[axis] || view.to[same] != view.from[axis]))
      ++same;
    Value* quotient = build.apply(OpKind::Div, {linear, build.integer(sources[axis])});
    if (axis > 0) quotient = build.apply(OpKind::Rem, {quotient, build.integer(view.from[axis])});
    result.push_back(same < indices.size() ? indices[same] : quotient);
  }
  return result;
}

/// An index along one axis of a tile, counted from its start.
Value* position(Evaluator& ev, const Object& index, int64_t extent) {
  ir::Builder build = ev.builder();
  Value* at = build.cast(
      from_start(build, integer_value(ev, index, "an index"), build.integer(extent)), DType::I32);
  const auto constant = at->constant();
  if (constant && (constant->as_int() < 0 || constant->as_int() >= extent) &&
      build.region().parent == nullptr)
    ev.fail(cat("index ", repr(index), " is out of range for extent ", extent), ErrorKind::Value);
  return at;
}

}  // namespace

std::optional<Object> Tile::attribute(Evaluator& ev, const std::string& name) {
  if (name == "size") return ir::element_count(shape());
  if (name == "_repeats")
    return std::ranges::count(views_, View::Kind::Broadcast, &View::kind) != 0;
  if (name == "_of_lanes") return of_lanes() && !Warp::of(ev).launch.tiled;
  return TypeObject(type).attribute(ev, name);
}

Objects Tile::parts() const {
  Objects all(planes_.begin(), planes_.end());
  for (const View& view : views_) all.insert(all.end(), view.starts.begin(), view.starts.end());
  return all;
}

bool Tile::same_form(const Entity& other) const {
  const auto* tile = dynamic_cast<const Tile*>(&other);
  const auto alike = [](const View& a, const View& b) {
    return a.kind == b.kind && a.to == b.to && a.steps == b.steps;
  };
  return tile != nullptr && tile->type == type && tile->buffer_ == buffer_ &&
         std::ranges::equal(views_, tile->views_, alike);
}

Object Tile::with_parts(Objects parts) {
  const auto copy = std::make_shared<Tile>(*this);
  auto next = parts.begin();
  for (Value*& plane : copy->planes_) plane = (next++)->value();
  for (View& view : copy->views_) {
    for (Object& start : view.starts) start = *next++;
  }
  return copy;
}

bool Tile::has_steps() const {
  return std::ranges::any_of(views_, [](const View& view) {
    return std::ranges::count(view.steps, 1) != std::ssize(view.steps);
  });
}

Values Tile::locate(ir::Builder& build, Values indices) const {
  for (const View& view : std::views::reverse(views_)) {
    if (view.kind == View::Kind::Transpose) std::ranges::reverse(indices);
    if (view.kind == View::Kind::Reshape) indices = unreshaped(build, view, indices);
    indices.erase(indices.begin(), indices.end() - std::ssize(view.from));
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (view.kind == View::Kind::Broadcast && view.from[axis] == 1)
        indices[axis] = build.integer(0);
      if (view.kind != View::Kind::Window) continue;
      const Object& start = view.starts[axis];
      Value* first = start.value() != nullptr ? start.value() : build.constant(*start.typed());
      indices[axis] = build.apply(
          OpKind::Add,
          {first, build.apply(OpKind::Mul, {indices[axis], build.integer(view.steps[axis])})});
    }
  }
  return indices;
}

Values Tile::locate_all(ir::Builder& build) const {
  Values coordinates;
  for (int axis = 0; axis < type.rank(); ++axis)
    coordinates.push_back(build.coordinate(shape(), axis));
  return locate(build, coordinates);
}

Values Tile::read(Evaluator& ev) const {
  if (!buffer_) return planes_;
  ir::Builder build = ev.builder();
  Values planes = buffer_->planes;
  for (Value*& plane : planes) {
    if (has_steps()) {
      plane = build.gather(plane, locate_all(build), shape());
      continue;
    }
    plane = load_whole(build, plane);
    for (const View& view : views_) plane = look_through(ev, view, plane);
  }
  return planes;
}

void Tile::write(Evaluator& ev, const Object& source) const {
  const Tile& given = *conform(ev, source, type, "the tile assigned").as<Tile>();
  if (!buffer_) return;  // nothing can read a value again
  writable(ev);
  const Values parts = given.read(ev);
  if (views_.empty()) buffer_->of_lanes = given.of_lanes();
  ir::Builder build = ev.builder();
  for (size_t i = 0; i < parts.size(); ++i) {
    Value* plane = buffer_->planes[i];
    if (has_steps()) {
      build.scatter(plane, locate_all(build), parts[i]);
    } else {
      Value* whole =
          views_.empty() ? parts[i] : write_through(ev, views_, load_whole(build, plane), parts[i]);
      build.store(plane, build.origin(plane), whole, {.in_bounds = true});
    }
  }
}

std::shared_ptr<Tile> Tile::in_memory(Evaluator& ev) const {
  if (buffer_) return std::make_shared<Tile>(*this);
  const auto copy = std::make_shared<Tile>(make_buffer(ev, type));
  copy->write(ev, snapshot(ev));
  return copy;
}

Value* Tile::memory(Evaluator& ev) const {
  if (!views_.empty() || !type.element().is(Type::Kind::Scalar))
    ev.fail("a native snippet can take only a whole tile of scalars", ErrorKind::Unsupported);
  return writable(ev).in_memory(ev)->buffer_->planes[0];
}

Cell Tile::cell(Evaluator& ev, const Objects& indices) const {
  const auto tile = in_memory(ev);
  Values at;
  for (int axis = 0; axis < type.rank(); ++axis)
    at.push_back(position(ev, indices[axis], shape()[axis]));
  ir::Builder build = ev.builder();
  at = locate(build, at);
  std::vector<Cell::Place> places;
  for (Value* plane : tile->buffer_->planes) places.push_back({plane, at});
  return {type.element(), places};
}

std::shared_ptr<Tile> Tile::view(Evaluator& ev, View view) const {
  const auto result = in_memory(ev);
  view.from = std::exchange(result->type.shape, view.to);
  result->views_.push_back(std::move(view));
  result->home_ = nullptr;
  return result;
}

Object Tile::item(Evaluator& ev, const Object& index) {
  Objects indices = eval::tuple_or_single(index);
  if (std::ranges::any_of(indices, [](const Object& part) { return part.as<Tile>() != nullptr; }))
    return ev.call(Warp::of(ev).library(ev, "tile_slice_indexed"),
                   {{lent(ev), eval::make_tuple(indices)}});
  const auto is_slice = [](const Object& part) { return part.as<eval::Slice>() != nullptr; };
  if (std::ssize(indices) >= type.rank() && std::ranges::none_of(indices, is_slice)) {
    const Object element = cell(ev, indices).load(ev);
    indices.erase(indices.begin(), indices.begin() + type.rank());
    return indices.empty() ? element : ev.item(element, eval::make_tuple(indices));
  }
  if (std::ssize(indices) > type.rank()) ev.fail(cat("too many indices for ", type));
  indices.resize(type.rank(), make<eval::Slice>(Object(), Object(), Object()));
  View window{View::Kind::Window, {}, {}};
  Shape kept;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const auto* slice = indices[axis].as<eval::Slice>();
    const Shape chosen = slice != nullptr ? slice->positions(ev, shape()[axis]) : Shape{0};
    if (chosen.empty()) ev.fail("this slice of a tile is empty", ErrorKind::Value);
    window.starts.emplace_back(
        position(ev, slice != nullptr ? chosen[0] : indices[axis], shape()[axis]));
    window.steps.push_back(chosen.size() > 1 ? chosen[1] - chosen[0] : 1);
    window.to.push_back(std::ssize(chosen));
    if (slice != nullptr) kept.push_back(window.to.back());
  }
  const auto part = view(ev, window);
  return kept == window.to ? part : part->view(ev, {View::Kind::Reshape, {}, kept});
}

std::optional<Objects> Tile::items(Evaluator& /*ev*/) {
  const Diagnostic reason{.message = "a tile cannot be iterated over or unpacked"};
  return Objects(shape()[0], make<eval::Unknown>(reason, false));  // good only for its length
}

Object Tile::lent(Evaluator& ev) const {
  const auto tile = in_memory(ev);
  tile->home_ = &ev.builder().region();
  return tile;
}

Object Tile::stand_in(Evaluator& ev) const {
  Object copy = snapshot(ev).as<Tile>()->lent(ev);
  copy.as<Tile>()->buffer_->stands_in = buffer_ != nullptr;
  return copy;
}

const Tile& Tile::writable(Evaluator& ev) const {
  if (buffer_ && buffer_->stands_in) {
    ev.fail(
        "a function cannot both change a tile parameter in place and bind its name anew in or "
        "after a branch or a loop; give the new tile another name",
        ErrorKind::Unsupported);
  }
  return *this;
}

Object Tile::bound(Evaluator& ev, const std::string& name, const Object* previous) const {
  const ir::Region* here = &ev.builder().region();
  const auto* old = previous != nullptr ? previous->as<Tile>() : nullptr;
  if (old == this) return *previous;
  // A view of a value that nothing else can reach is as good as a copy, unless it repeats elements.
  const bool aliases = buffer_.use_count() > 1 ||
                       std::ranges::count(views_, View::Kind::Broadcast, &View::kind) != 0;
  const bool is_new_view = !views_.empty() && !is_named() && aliases;
  // Under a branch or in a loop the variable keeps its buffer, so that the paths agree on it.
  const bool keeps_buffer = old != nullptr && old->type == type && old->views_.empty() &&
                            old->is_named() && old->home_ != here &&
                            (!is_new_view || old->home_->encloses(here));
  if (keeps_buffer) {
    const Object contents = snapshot(ev);
    std::shared_ptr<Buffer> copy;  // older views go on showing the old contents
    for (auto& entry : ev.variables()) {
      Object& value = entry.second;
      const auto* sharer = value.as<Tile>();
      if (sharer == nullptr || sharer->buffer_ != old->buffer_ || sharer->views_.empty()) continue;
      if (!copy) copy = old->snapshot(ev).as<Tile>()->in_memory(ev)->buffer_;
      const auto moved = std::make_shared<Tile>(*sharer);
      moved->buffer_ = copy;
      value = moved;
    }
    const bool stands_in = std::exchange(old->buffer_->stands_in, false);
    old->write(ev, contents);
    old->buffer_->stands_in = stands_in;
    return *previous;
  }
  if (is_new_view) return lent(ev);
  Warp& warp = Warp::of(ev);
  std::shared_ptr<Buffer>& buffer = warp.buffers[{ev.here().caller, name}];
  if (old != nullptr || !buffer || buffer->type != type || buffer->planes.empty() ||
      buffer->planes[0]->home() != warp.storage)
    buffer = make_buffer(ev, type);
  for (Value* plane : buffer->planes) plane->name = name;
  const Tile copy(buffer);
  copy.write(ev, snapshot(ev));
  return copy.lent(ev);
}

}  // namespace tilec::warp
