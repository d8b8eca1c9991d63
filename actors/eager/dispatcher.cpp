#include "actors/eager/dispatcher.hpp"

#include <cstdio>

#include "actors/eager/instantiate.hpp"
#include "actors/eager/resources.hpp"
#include "devices/plan/execute/run_inline.hpp"
#include "devices/plan/partition/placer.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

void add_resource(Fingerprinter& key, const EagerOperation& operation,
                  const Declaration& declaration) {
  key.add_fingerprint(declaration.type);
  // A resource that is both passed and declared must be known as one.
  if (operation.op != nullptr ? operation.op->family == Family::control
                              : operation.function->declares_resources) {
    key.add_text(declaration.key);
  }
}

/// Without `arguments`, their dtypes and shapes are left out.
void add_request(Fingerprinter& key, const EagerOperation& operation, const Arguments* arguments) {
  key.add(operation.op);
  if (operation.op != nullptr) {
    key.add_attributes(*operation.attributes);
  } else {
    key.add(operation.function->id);
  }
  key.add_text(operation.device);
  const std::span inputs = operation.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    key.add(inputs[i]->device);
    if (arguments != nullptr) key.add_type((*arguments)[i]);
    // A variable that is passed twice must be known as one.
    const VariableStoragePtr& storage = inputs[i]->storage;
    key.add(storage ? static_cast<int>(std::ranges::find(inputs, storage, &HandleData::storage) -
                                       inputs.begin())
                    : -1);
    if (inputs[i]->resource) add_resource(key, operation, *inputs[i]->resource->declaration);
  }
}

/// Adds what an op's kernel shares with its template. As in a function's templates, the sizes that
/// are 0 and 1 must stay so.
void add_outline(Fingerprinter& key, const Arguments& arguments, std::span<const int> constants) {
  for (const Tensor* argument : arguments.values()) {
    key.add(argument->dtype());
    key.add(static_cast<std::int8_t>(argument->shape().rank()));
    for (const std::int64_t size : argument->shape()) {
      key.add(static_cast<std::int8_t>(std::min<std::int64_t>(size, 2)));
    }
  }
  for (const int input : constants) key.add(input);
}

/// Whether a SingleKernelPlan is all that it needs, if its kernel has one.
bool needs_no_program(const EagerOperation& operation) {
  return operation.allows_inline && !operation.collects_metadata && !operation.fetches_outputs &&
         !operation.is_dry_run;
}

/// Fills `outputs` with the result of a call. `inputs` include the resources that it has declared.
/// `kernel` is null for a signature.
void fill_outputs(const CachedKernel* kernel, StepResult result, bool is_fetched,
                  std::span<const HandleDataPtr> inputs, std::span<const HandleDataPtr> outputs) {
  static const std::map<int, std::string> none;
  const auto& returned = kernel != nullptr ? kernel->placed->variables.returned : none;
  require(result.outputs.size() + returned.size() == outputs.size(), "it has {} outputs, not {}",
          result.outputs.size() + returned.size(), outputs.size());
  require(!is_fetched || returned.empty(), "a variable cannot be fetched, but its value can");
  const std::span results = std::span(result.program->results).last(result.outputs.size());
  std::size_t next = 0;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    if (const auto found = returned.find(i); found != returned.end()) {
      outputs[i]->copy_contents(*inputs[CachedKernel::variable_input(found->second)]);
      continue;
    }
    if (is_fetched) require_movable(result.outputs[next]);
    if (!is_fetched) outputs[i]->device = results[next].device;
    outputs[i]->value = std::move(result.outputs[next++]);
  }
}

void warn_on_stderr(const std::string& message) {
  std::fputs(("troupe: " + message + '\n').c_str(), stderr);
}

}  // namespace

Dispatcher::Dispatcher(Placement placement, const Options& options)
    : placement_(std::move(placement)),
      cache_(std::make_shared<KernelCache>(options.kernel_cache_size)),
      resources_(std::make_shared<ResourceManager>()),
      warn_(options.warn ? options.warn : warn_on_stderr) {
  placement_.is_soft = options.soft_placement;
}

HandleDataPtr Dispatcher::place(const Tensor& value, std::string_view device,
                                bool is_variable) const {
  auto handle = std::make_shared<HandleData>();
  handle->device = device.empty() ? placement_.devices.front().get()
                                  : choose_device(placement_.devices, device, placement_.is_soft,
                                                  "a tensor", [](const Device&) { return true; })
                                        .get();
  if (!handle->device->is_host()) require_movable(value);
  handle->value = copy_to(*handle->device, value);
  return is_variable ? HandleData::of_variable(std::make_shared<VariableStorage>(handle->value),
                                               handle->device)
                     : handle;
}

CachedKernelPtr Dispatcher::kernel_for(const EagerOperation& operation,
                                       const Arguments& arguments) const {
  Fingerprinter hasher;
  add_request(hasher, operation, &arguments);
  if (operation.kernel) {
    require(hasher.finish() == operation.kernel->key,
            "function '{}' was instantiated for other dtypes, shapes or devices", operation.name());
    return operation.kernel;
  }
  for (std::vector<int> constants;;) {
    const Fingerprint key = hasher.finish();
    CachedKernelPtr kernel = cache_->find(key);
    if (!kernel || (!kernel->program && !kernel->needed_input && !needs_no_program(operation))) {
      kernel = resize_or_instantiate(operation, arguments, constants, key);
      cache_->add(key, kernel);
    }
    if (!kernel->needed_input) return kernel;
    constants.push_back(*kernel->needed_input);
    hasher.add_values(to_host(arguments[constants.back()]));
  }
}

CachedKernelPtr Dispatcher::resize_or_instantiate(const EagerOperation& operation,
                                                  const Arguments& arguments,
                                                  std::span<const int> constants,
                                                  const Fingerprint& key) const {
  Fingerprinter any_shape;
  add_request(any_shape, operation, nullptr);
  Fingerprinter outline = any_shape;
  add_outline(outline, arguments, constants);
  if (operation.op != nullptr && needs_no_program(operation)) {
    const CachedKernelPtr similar = cache_->find_template(outline.finish());
    if (auto resized = similar ? resize(similar, arguments, constants) : nullptr) return resized;
  }
  auto placed = operation.op == nullptr ? cache_->find_placed(any_shape.finish()) : nullptr;
  auto made = instantiate(operation, arguments, constants, placement_, *resources_, *cache_,
                          std::move(placed));
  made->placement_key = any_shape.finish();
  made->key = key;
  if (made->resizable_node) cache_->add_template(outline.finish(), made);
  return made;
}

void Dispatcher::enforce_placement_policy(const EagerOperation& operation,
                                          const Arguments& arguments,
                                          const CachedKernel& kernel) const {
  if (operation.policy == PlacementPolicy::silent) return;
  for (const int input : kernel.misplaced) {
    report_misplaced(operation, input, arguments[input].dtype(), kernel.device->full_name());
  }
}

void Dispatcher::enforce_placement_policy(const EagerOperation& operation,
                                          const std::string& task) const {
  if (operation.policy == PlacementPolicy::silent || operation.op == nullptr) return;
  for (int i = 0; i < std::ssize(operation.inputs); ++i) {
    const HandleData& input = *operation.inputs[i];
    if (input.is_ready() && !input.producer.has_failed() && !input.device_name().empty() &&
        input.task() != task) {
      report_misplaced(operation, i, input.type().dtype, task);
    }
  }
}

void Dispatcher::report_misplaced(const EagerOperation& operation, int input, DType dtype,
                                  const std::string& place) const {
  if (operation.policy == PlacementPolicy::silent_for_int32 && dtype == DType::int32) return;
  const std::string problem =
      fmt::format("{} runs on {}, but its input {} is on {}", operation.name(), place, input,
                  operation.inputs[input]->device_name());
  require(operation.policy == PlacementPolicy::warn, "{}; move it with TensorHandle::to", problem);
  warn_(problem + ", and is copied");
}

PreparedOperation::PreparedOperation(const Dispatcher& dispatcher, const EagerOperation& operation)
    : dispatcher_(&dispatcher),
      operation_(&operation),
      arguments_(operation),
      kernel_(operation.is_signature() ? nullptr : dispatcher.kernel_for(operation, arguments_)) {
  if (kernel_ && !kernel_->single_kernel && !kernel_->placed->declarations.empty()) {
    operands_ = with_declared(operation.inputs, *kernel_->placed, dispatcher.resources());
  }
}

std::span<const HandleDataPtr> PreparedOperation::operands() const {
  return operands_.empty() ? operation_->inputs : operands_;
}

std::shared_ptr<BoundFunction> PreparedOperation::bound_function() const {
  return kernel_ ? bind_to_variables(*kernel_, operands()) : operation_->function->bound;
}

void PreparedOperation::enforce_placement_policy() const {
  if (kernel_) dispatcher_->enforce_placement_policy(*operation_, arguments_, *kernel_);
}

void PreparedOperation::dry_run(std::span<const HandleDataPtr> outputs) const {
  require(kernel_ != nullptr, "a signature has no dry run");
  std::vector<Tensor> placeholders;
  const std::span results = kernel_->program->results;
  for (const Program::Result& result : results.subspan(kernel_->placed->state_results())) {
    placeholders.push_back(result.dtype == DType::invalid
                               ? Tensor()
                               : Buffer::view(Buffer::allocate(0), {result.dtype, {0}}));
  }
  fill_outputs(kernel_.get(), {std::move(placeholders), kernel_->program}, false, operands(),
               outputs);
}

bool PreparedOperation::is_inline_write() const {
  return operation_->may_write_inline && kernel_->device->is_host() &&
         kernel_->placed->only_replaces_variables && kernel_->misplaced.empty();
}

bool PreparedOperation::try_run_inline(std::span<const HandleDataPtr> outputs) const {
  const EagerOperation& operation = *operation_;
  if (operation.is_dry_run) {
    dry_run(outputs);
    return true;
  }
  if (operation.collects_metadata || !operation.allows_inline) return false;
  if (kernel_ && kernel_->single_kernel && !operation.fetches_outputs) {
    enforce_placement_policy();
    outputs[0]->value = kernel_->single_kernel->run(arguments_.values());
    outputs[0]->device = kernel_->device;
    return true;
  }
  const bool has_side_effects = kernel_ ? kernel_->placed->has_side_effects && !is_inline_write()
                                        : operation.function->has_side_effects;
  if (has_side_effects || (kernel_ && !is_inexpensive(*kernel_->program))) return false;
  // A variable may have another shape by now.
  const std::shared_ptr<BoundFunction> function = bound_function();
  const std::optional<std::uint64_t> version = VariableStorage::version_of(function->writes());
  if (!version) return false;
  std::optional<BoundCall> call = function->try_bind(non_variable_arguments(operation, arguments_));
  if (!call || !is_inexpensive(*call)) return false;
  // A GPU's outputs have to be waited for, which takes a step.
  if (operation.fetches_outputs && !call->program->parts[0].plan->device->is_host()) return false;
  enforce_placement_policy();
  std::vector<Tensor> results = run_inline(*call);
  // If another writer has come between, the results are dropped, and a step waits for its turn.
  if (!function->try_commit(results, *version)) return false;
  fill_outputs(kernel_.get(), {std::move(results), std::move(call->program)},
               operation.fetches_outputs, operands(), outputs);
  return true;
}

LocalCall PreparedOperation::to_call(const HandleDataList& outputs, CallContext context) const {
  enforce_placement_policy();
  // Only a function that returns variables needs its inputs afterwards.
  HandleDataList inputs;
  if (kernel_ && !kernel_->placed->variables.returned.empty()) {
    inputs.assign(operands().begin(), operands().end());
  }
  const bool fetches_outputs = operation_->fetches_outputs;
  auto finish = [kernel = kernel_, inputs = std::move(inputs), filled = outputs, fetches_outputs,
                 done = context.done](Status status, StepResult& result) mutable {
    if (status.ok()) {
      status = catch_status([&] {
        fill_outputs(kernel.get(), std::move(result), fetches_outputs, span_of(inputs),
                     span_of(filled));
      });
    }
    // This callback may be destroyed some time after those who wait have gone on.
    inputs.clear();
    filled.clear();
    done.set_status(std::move(status));
  };
  return {std::move(context), bound_function(), non_variable_arguments(*operation_, arguments_),
          fetches_outputs, Promise<StepResult>::make(std::move(finish))};
}

}  // namespace troupe
