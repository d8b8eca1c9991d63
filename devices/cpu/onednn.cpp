#include "devices/cpu/onednn.hpp"

#include <omp.h>

#include <cstring>

#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"

namespace troupe::cpu {
namespace {

class LinearKernel final : public Kernel {
 public:
  LinearKernel(const Operation& op, const dnnl::primitive_desc_base& description,
               const Layout& weights)
      : primitive_(description),
        pack_(weights, primitive_.layout(DNNL_ARG_WEIGHTS)),
        epilogue_(Epilogue::of(op.attributes())),
        output_bytes_(op.output().byte_size()) {
    needs_.scratch_bytes = primitive_.scratch_bytes();
    if (epilogue_.residual) needs_.reusable_input = epilogue_.residual_input();
    if (!pack_.is_needed()) return;
    const std::size_t packed_bytes = primitive_.layout(DNNL_ARG_WEIGHTS).get_size();
    if (const Tensor* constant = op.constant(1)) {
      packed_ = Buffer::allocate(packed_bytes);
      const auto scratch = Buffer::allocate(pack_.scratch_bytes());
      pack_.run(constant->data(), packed_->data(), scratch->data(), omp_get_max_threads());
      needs_.absorbed_input = 1;
    } else {
      packed_offset_ = Buffer::aligned_size(std::max(needs_.scratch_bytes, pack_.scratch_bytes()));
      needs_.scratch_bytes = packed_offset_ + packed_bytes;
    }
  }

  void run(const KernelCall& call) const override {
    const void* weights = packed_ ? packed_->data() : call.inputs[1];
    if (!packed_ && pack_.is_needed()) {
      pack_.run(weights, call.scratch + packed_offset_, call.scratch, call.threads);
      weights = call.scratch + packed_offset_;
    }
    // oneDNN adds to what the output holds.
    if (epilogue_.residual && call.inputs[epilogue_.residual_input()] != call.outputs[0]) {
      std::memcpy(call.outputs[0], call.inputs[epilogue_.residual_input()], output_bytes_);
    }
    primitive_.run({{DNNL_ARG_SRC, call.inputs[0]},
                    {DNNL_ARG_WEIGHTS, weights},
                    {DNNL_ARG_BIAS, epilogue_.bias ? call.inputs[Epilogue::bias_input] : nullptr},
                    {DNNL_ARG_DST, call.outputs[0]}},
                   call.scratch, call.threads);
    if (epilogue_.activation != Epilogue::Activation::none) activate(call);
  }

 private:
  /// oneDNN's own ReLU would turn a NaN into 0.
  void activate(const KernelCall& call) const {
    const Formula formula =
        epilogue_.activation == Epilogue::Activation::relu ? Formula::relu : Formula::relu6;
    const auto count = static_cast<std::int64_t>(output_bytes_ / sizeof(float));
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      float* const values = call.output<float>() + first;
      simd::apply(formula, 0, values, values, values, last - first);
    });
  }

  Primitive primitive_;
  Reorder pack_;
  Epilogue epilogue_;
  std::size_t output_bytes_;
  std::shared_ptr<Buffer> packed_;
  std::size_t packed_offset_ = 0;
};

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Layout float_layout(const dnnl::memory::dims& dims, Tag tag) {
  return {dims, dnnl::memory::data_type::f32, tag};
}

Layout image_layout(const Shape& shape) {
  dnnl::memory::dims dims{shape[0], shape[shape.rank() - 1]};
  dims.insert(dims.end(), shape.begin() + 1, shape.end() - 1);
  return float_layout(dims, shape.rank() == 4 ? Tag::nhwc : Tag::ndhwc);
}

dnnl::primitive_attr base_options() {
  dnnl::primitive_attr options;
  options.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return options;
}

Primitive::Primitive(const dnnl::primitive_desc_base& description)
    : description_(description), primitive_(description.get()) {
  need_whole_team();
}

Layout Primitive::layout(int role) const {
  return description_.query_md(dnnl::query::exec_arg_md, role);
}

Primitive::Binding Primitive::take_binding() const {
  const std::scoped_lock lock(spare_->mutex);
  if (spare_->bindings.empty()) return {};
  Binding binding = std::move(spare_->bindings.back());
  spare_->bindings.pop_back();
  return binding;
}

void Primitive::run(std::initializer_list<Argument> arguments, std::byte* scratch,
                    int threads) const {
  thread_local const dnnl::stream stream(engine());
  Binding binding = take_binding();
  std::size_t next = 0;
  const auto bind = [&](int role, const void* data) {
    if (next == binding.memories.size()) {
      const dnnl::memory& memory = binding.memories.emplace_back(layout(role), engine(), nullptr);
      if (!layout(role).is_zero()) binding.arguments.push_back({role, memory.get()});
    }
    binding.memories[next++].set_data_handle(const_cast<void*>(data));
  };
  for (const auto& [role, data] : arguments) bind(role, data);
  bind(DNNL_ARG_SCRATCHPAD, scratch);
  const ThreadCap cap(threads);
  dnnl::error::wrap_c_api(
      dnnl_primitive_execute(primitive_.get(), stream.get(),
                             static_cast<int>(binding.arguments.size()), binding.arguments.data()),
      "oneDNN could not run a primitive");
  const std::scoped_lock lock(spare_->mutex);
  spare_->bindings.push_back(std::move(binding));
}

Reorder::Reorder(const Layout& from, const Layout& to) {
  if (from == to) return;
  primitive_.emplace(dnnl::reorder::primitive_desc(engine(), from, engine(), to, base_options()));
}

void Reorder::run(const void* from, void* to, std::byte* scratch, int threads) const {
  primitive_.value().run({{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}, scratch, threads);
}

dnnl::primitive_attr epilogue_options(const Epilogue& epilogue) {
  dnnl::post_ops steps;
  if (epilogue.residual) steps.append_sum();
  dnnl::primitive_attr options = base_options();
  options.set_post_ops(steps);
  return options;
}

KernelPtr linear_kernel(const Operation& op, const dnnl::primitive_desc_base& description,
                        const Layout& weights) {
  return std::make_unique<LinearKernel>(op, description, weights);
}

}  // namespace troupe::cpu
