#include "devices/common/pipeline_base.hpp"

#include <algorithm>
#include <array>

namespace troupe {

class PipelineBase::PipelineKernel final : public Kernel {
 public:
  PipelineKernel(std::vector<Place> places, std::vector<Step> steps)
      : places_(std::move(places)), steps_(std::move(steps)) {
    for (Place& place : places_) {
      if (place.kind != Place::Kind::scratch) continue;
      place.position = arrays_bytes_;
      arrays_bytes_ += Buffer::aligned_size(place.bytes);
    }
    for (const Step& step : steps_) {
      const Needs& needs = step.kernel->needs();
      needs_.scratch_bytes = std::max(needs_.scratch_bytes, arrays_bytes_ + needs.scratch_bytes);
      if (!needs.prepacked_input) continue;
      const Place& place = places_[step.inputs[*needs.prepacked_input]];
      if (place.kind == Place::Kind::input && place.readers == 1) {
        needs_.prepacked_input = static_cast<int>(place.position);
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

PipelineBase::Array PipelineBase::Array::reshaped(const Shape& shape) const {
  return {place, {type.dtype, shape}, constant ? constant->reshaped(shape) : constant};
}

PipelineBase::PipelineBase(const Operation& op) : op_(&op) {
  for (int i = 0; i < op.input_count(); ++i) {
    places_.push_back({Place::Kind::input, static_cast<std::size_t>(i)});
  }
  for (std::size_t i = 0; i < op.outputs().size(); ++i) places_.push_back({Place::Kind::output, i});
}

PipelineBase::Array PipelineBase::input(int index) const {
  const Tensor* value = op_->constant(index);
  return {index, op_->input(index), value != nullptr ? std::optional(*value) : std::nullopt};
}

PipelineBase::Arrays PipelineBase::inputs() const {
  Arrays arrays;
  for (int i = 0; i < op_->input_count(); ++i) arrays.push_back(input(i));
  return arrays;
}

PipelineBase::Array PipelineBase::output(int index) const {
  return {op_->input_count() + index, op_->output(index)};
}

PipelineBase::Array PipelineBase::constant(const Tensor& value) {
  places_.push_back({.kind = Place::Kind::constant, .constant = value});
  return {static_cast<int>(places_.size()) - 1, type_of(value), value};
}

PipelineBase::Array PipelineBase::temporary(const TensorType& type) {
  places_.push_back({.kind = Place::Kind::scratch, .bytes = type.byte_size()});
  return {static_cast<int>(places_.size()) - 1, type};
}

void PipelineBase::add(KernelPtr kernel, const Arrays& inputs, const Arrays& outputs) {
  Step& step = steps_.emplace_back(std::move(kernel));
  for (const Array& array : inputs) {
    step.inputs.push_back(array.place);
    ++places_[array.place].readers;
  }
  for (const Array& array : outputs) step.outputs.push_back(array.place);
}

bool PipelineBase::is_written_by_step(const Array& array) const {
  const Place::Kind kind = places_[array.place].kind;
  return kind == Place::Kind::scratch || kind == Place::Kind::output;
}

KernelPtr PipelineBase::assemble(const Array& result) {
  Place& place = places_[result.place];
  if (place.kind == Place::Kind::scratch) place = {Place::Kind::output};
  return std::make_unique<PipelineKernel>(std::move(places_), std::move(steps_));
}

}  // namespace troupe
