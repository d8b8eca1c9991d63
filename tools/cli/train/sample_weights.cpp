#include "train/sample_weights.hpp"

#include <fmt/core.h>

#include <cmath>

#include "support/specs.hpp"
#include "train/dataset.hpp"

namespace troupe::cli {
namespace {

constexpr const char* weights_input = "sample_weight";
constexpr const char* labels_input = "labels";

const TensorSpec* find_input(const Signature& step, std::string_view name) {
  const auto found = std::ranges::find(step.inputs, name, &TensorSpec::name);
  return found == step.inputs.end() ? nullptr : &*found;
}

bool gives_weights(const Bindings& files) {
  return std::ranges::count(files, weights_input, &Binding::key) > 0;
}

/// Records and archives may have weights although no flag names them.
bool has_weights(const Bindings& files, const Signature& step) {
  if (gives_weights(files)) return true;
  // A pipe can be read only once.
  const auto is_pipe = [](const Binding& binding) {
    std::error_code absent;
    return std::filesystem::is_other(binding.file, absent);
  };
  if (std::ranges::any_of(files, is_pipe)) return false;
  try {
    return Dataset(files, step).rows() > 0;
  } catch (const Error& error) {
    // Whatever else is missing, opening the files without weights will say.
    if (error.code() == Code::not_found) return false;
    if (error.status().message.find("needs data for its input") != std::string::npos) return false;
    throw;
  }
}

std::vector<double> as_doubles(const Tensor& labels) {
  switch (labels.dtype()) {
    case DType::boolean: return {labels.values<bool>().begin(), labels.values<bool>().end()};
    case DType::float16:
    case DType::bfloat16:
    case DType::float32:
    case DType::float64: {
      const Tensor wide = labels.converted(DType::float64);
      return {wide.values<double>().begin(), wide.values<double>().end()};
    }
    default: {
      const Tensor wide = labels.converted(DType::int64);
      return {wide.values<std::int64_t>().begin(), wide.values<std::int64_t>().end()};
    }
  }
}

/// One label is a class's number. Several are one-hot, or probabilities.
double class_of(std::span<const double> label) {
  if (label.size() == 1) return std::nearbyint(label[0]);
  return static_cast<double>(std::ranges::max_element(label) - label.begin());
}

}  // namespace

SampleWeights SampleWeights::for_training(const TrainFlags& flags, const Signature& step) {
  if (flags.class_weights.empty()) return {step, false, {}};
  const auto refuse = [](const std::string& why) {
    throw Error(Code::invalid_argument, "--class-weights " + why);
  };
  if (find_input(step, labels_input) == nullptr) {
    refuse(fmt::format("needs a model with one output, but signature '{}' has no input 'labels'",
                       step.name));
  }
  if (find_input(step, weights_input) == nullptr) {
    refuse(
        fmt::format("needs the input 'sample_weight', which signature '{}' lacks; export the "
                    "model with --sample-weights",
                    step.name));
  }
  if (gives_weights(flags.data)) refuse("cannot be combined with data for 'sample_weight'");
  return {step, true, flags.class_weights};
}

SampleWeights SampleWeights::for_evaluation(const TrainFlags& flags, const Signature& step) {
  const bool takes_weights = find_input(step, weights_input) != nullptr;
  return {step, takes_weights && !has_weights(flags.eval, step), {}};
}

SampleWeights::SampleWeights(Signature step, bool computes_weights, ClassWeights class_weights)
    : data_signature_(std::move(step)), class_weights_(std::move(class_weights)) {
  if (!computes_weights) return;
  spec_ = *find_input(data_signature_, weights_input);
  std::erase_if(data_signature_.inputs,
                [](const TensorSpec& input) { return input.name == weights_input; });
}

NamedTensors SampleWeights::added_to(NamedTensors rows) const {
  if (!spec_) return rows;
  const Shape shape = shape_for(rows);
  const std::vector<double> weights = class_weights_.empty()
                                          ? std::vector<double>(shape.elements(), 1)
                                          : weights_of(rows.at(labels_input), shape.elements());
  rows[weights_input] = Tensor::from(weights, shape).converted(spec_->dtype);
  return rows;
}

/// Sizes that the step leaves open, such as the length of sequences, are those of the labels.
Shape SampleWeights::shape_for(const NamedTensors& rows) const {
  auto labels = rows.find(labels_input);
  if (labels == rows.end()) labels = rows.find("labels_0");
  const Shape& model = (labels == rows.end() ? rows.begin() : labels)->second.shape();
  std::vector<std::int64_t> dims = spec_->shape.dims.value_or(std::vector<std::int64_t>{-1});
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] < 0) dims[axis] = axis < model.rank() ? model[axis] : 1;
  }
  return Shape(dims);
}

std::vector<double> SampleWeights::weights_of(const Tensor& labels, std::int64_t count) const {
  const std::vector<double> numbers = as_doubles(labels);
  if (count == 0) return {};
  if (numbers.empty() || numbers.size() % count != 0) {
    throw Error(Code::invalid_argument,
                fmt::format("--class-weights: labels of shape {} do not fit 'sample_weight', {}",
                            to_string(labels.shape()), type_text(*spec_)));
  }
  const std::size_t width = numbers.size() / count;
  std::vector<double> weights(count, 1);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double number = class_of(std::span(numbers).subspan(i * width, width));
    // Not a number, or too large for the cast.
    if (!(std::abs(number) < 0x1p62)) continue;
    const auto found = class_weights_.find(static_cast<std::int64_t>(number));
    if (found != class_weights_.end()) weights[i] = found->second;
  }
  return weights;
}

}  // namespace troupe::cli
