#include "devices/cpu/pipeline.hpp"

#include "devices/cpu/cursor.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/ops/registry.hpp"

namespace troupe::cpu {

class Pipeline::Assembled final : public Kernel {
 public:
  Assembled(std::vector<Place> places, std::vector<Step> steps)
      : places_(std::move(places)), steps_(std::move(steps)) {
    for (Place& place : places_) {
      if (place.kind != Place::Kind::scratch) continue;
      place.position = arrays_bytes_;
      arrays_bytes_ += Buffer::aligned_size(place.bytes);
    }
    for (const Step& step : steps_) {
      const Needs& needs = step.kernel->needs();
      needs_.scratch_bytes = std::max(needs_.scratch_bytes, arrays_bytes_ + needs.scratch_bytes);
      if (!needs.absorbed_input) continue;
      const Place& place = places_[step.inputs[*needs.absorbed_input]];
      if (place.kind == Place::Kind::input && place.readers == 1) {
        needs_.absorbed_input = static_cast<int>(place.position);
      }
    }
  }

  void run(const KernelCall& call) const override {
    std::array<const void*, max_arguments> sources{};
    std::array<void*, max_arguments> targets{};
    for (const auto& [kernel, inputs, outputs] : steps_) {
      for (std::size_t i = 0; i < inputs.size(); ++i) sources.at(i) = source(inputs[i], call);
      for (std::size_t i = 0; i < outputs.size(); ++i) targets.at(i) = target(outputs[i], call);
      kernel->run({std::span(sources).first(inputs.size()),
                   std::span(targets).first(outputs.size()), call.scratch + arrays_bytes_,
                   call.threads, call.step});
    }
  }

 private:
  static constexpr std::size_t max_arguments = 8;

  const void* source(int index, const KernelCall& call) const {
    const Place& place = places_[index];
    if (place.kind == Place::Kind::input) return call.inputs[place.position];
    return place.kind == Place::Kind::constant ? place.constant.data() : target(index, call);
  }

  void* target(int index, const KernelCall& call) const {
    const Place& place = places_[index];
    return place.kind == Place::Kind::output ? call.outputs[place.position]
                                             : call.scratch + place.position;
  }

  std::vector<Place> places_;
  std::vector<Step> steps_;
  std::size_t arrays_bytes_ = 0;
};

Pipeline::Array Pipeline::Array::reshaped(const Shape& shape) const {
  return {place, {type.dtype, shape}, constant ? constant->reshaped(shape) : constant};
}

Pipeline::Pipeline(const Operation& op) : op_(&op) {
  for (int i = 0; i < op.input_count(); ++i) {
    places_.push_back({Place::Kind::input, static_cast<std::size_t>(i)});
  }
  for (std::size_t i = 0; i < op.outputs().size(); ++i) places_.push_back({Place::Kind::output, i});
}

Pipeline::Array Pipeline::input(int index) const {
  const Tensor* value = op_->constant(index);
  return {index, op_->input(index), value != nullptr ? std::optional(*value) : std::nullopt};
}

Pipeline::Arrays Pipeline::inputs() const {
  Arrays arrays;
  for (int i = 0; i < op_->input_count(); ++i) arrays.push_back(input(i));
  return arrays;
}

Pipeline::Array Pipeline::output(int index) const {
  return {op_->input_count() + index, op_->output(index)};
}

Pipeline::Array Pipeline::constant(const Tensor& value) {
  places_.push_back({.kind = Place::Kind::constant, .constant = value});
  return {static_cast<int>(places_.size()) - 1, type_of(value), value};
}

Pipeline::Array Pipeline::temporary(const TensorType& type) {
  places_.push_back({.kind = Place::Kind::scratch, .bytes = type.byte_size()});
  return {static_cast<int>(places_.size()) - 1, type};
}

void Pipeline::add(KernelPtr kernel, const Arrays& inputs, const Arrays& outputs) {
  Step& step = steps_.emplace_back(std::move(kernel));
  for (const Array& array : inputs) {
    step.inputs.push_back(array.place);
    ++places_[array.place].readers;
  }
  for (const Array& array : outputs) step.outputs.push_back(array.place);
}

void Pipeline::copy(const Array& source, const StridedView& from, const Array& target,
                    const StridedView& to) {
  if (from.elements() == 0) return;
  const auto run = [from, to, dtype = source.type.dtype](const KernelCall& call) {
    parallel_for(call.threads, from.elements(), [&](std::int64_t first, std::int64_t last) {
      copy_elements(dtype, last - first, call.inputs[0], {from, first}, call.outputs[0],
                    {to, first});
    });
  };
  add(make_kernel(run), {source}, {target});
}

Pipeline::Array Pipeline::apply(std::string op, const Arrays& inputs, Attributes attributes) {
  GraphNode node{.op = std::move(op), .attributes = std::move(attributes)};
  std::vector<Operand> operands;
  for (const Array& array : inputs) {
    operands.push_back({array.type, array.constant ? &*array.constant : nullptr});
  }
  const Operation operation(node, std::move(operands));
  node.types = infer_types(operation);
  Array result = temporary(operation.output());
  if (result.type.shape.elements() > 0) add(prepare_kernel(operation), inputs, {result});
  return result;
}

Pipeline::Array Pipeline::cast(const Array& array, DType dtype) {
  return array.type.dtype == dtype ? array : apply("Cast", {array}, {{"DstT", dtype}});
}

Pipeline::Array Pipeline::gather(const Array& array, const StridedView& view, const Shape& shape) {
  if (view.is_contiguous() && view.elements() == array.type.shape.elements()) {
    return array.reshaped(shape);
  }
  Array result = temporary({array.type.dtype, shape});
  copy(array, view, result, whole(shape));
  return result;
}

KernelPtr Pipeline::finish(const Array& result) {
  Place& place = places_[result.place];
  if (place.kind == Place::Kind::scratch) {
    place = {Place::Kind::output};
  } else if (place.kind != Place::Kind::output) {
    copy(result, whole(result.type.shape), output(), whole(result.type.shape));
  }
  return std::make_unique<Assembled>(std::move(places_), std::move(steps_));
}

KernelPtr computing_in(DType dtype, const Operation& op, KernelPtr kernel, int inputs) {
  bool fits = op.output().dtype == dtype;
  for (int i = 0; i < inputs; ++i) fits = fits && op.dtype(i) == dtype;
  if (fits) return kernel;
  Pipeline pipeline(op);
  Pipeline::Arrays arrays = pipeline.inputs();
  for (int i = 0; i < inputs; ++i) arrays[i] = pipeline.cast(arrays[i], dtype);
  const Pipeline::Array result = pipeline.temporary({dtype, op.output().shape});
  pipeline.add(std::move(kernel), arrays, {result});
  return pipeline.finish(pipeline.cast(result, op.output().dtype));
}

}  // namespace troupe::cpu
