#include "devices/cpu/onednn/onednn.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

#include <atomic>
#include <cstdlib>

#include "devices/cpu/simd/simd.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/per_thread.hpp"

namespace troupe::cpu {
namespace {

dnnl::primitive create_primitive(const dnnl::primitive_desc_base& description) {
  const WithoutOpenMP no_openmp;
  return {description.get()};
}

}  // namespace

WithoutOpenMP::WithoutOpenMP() : previous_(omp_get_max_threads()) {
  omp_set_num_threads(1);
}

WithoutOpenMP::~WithoutOpenMP() {
  omp_set_num_threads(previous_);
}

namespace {

std::atomic<bool> has_onednn_exited = false;

/// oneDNN makes static objects for its first primitive of each kind. Exit handlers run in reverse,
/// so a program's older ones would find those destroyed. This one runs just before that happens.
void watch_for_onednn_exit(dnnl::primitive::kind kind) {
  static std::atomic<std::uint64_t> watched_kinds = 0;
  const std::uint64_t bit = std::uint64_t{1} << (static_cast<unsigned>(kind) % 64);
  if ((watched_kinds.fetch_or(bit) & bit) == 0) std::atexit([] { has_onednn_exited = true; });
}

void require_onednn() {
  if (!has_onednn_exited.load(std::memory_order_relaxed)) return;
  fail(Code::failed_precondition, "it needs oneDNN, which has shut down as the process exits");
}

}  // namespace

const dnnl::engine& engine() {
  require_onednn();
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
    : description_(description), primitive_(create_primitive(description)) {
  watch_for_onednn_exit(primitive_.get_kind());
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

void Primitive::run(std::initializer_list<Argument> arguments, std::byte* scratch) const {
  require_onednn();
  const dnnl::stream& stream = per_thread([] { return dnnl::stream(engine()); });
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
  const WithoutOpenMP no_openmp;
  dnnl::error::wrap_c_api(
      dnnl_primitive_execute(primitive_.get(), stream.get(),
                             static_cast<int>(binding.arguments.size()), binding.arguments.data()),
      "oneDNN could not run a primitive");
  const std::scoped_lock lock(spare_->mutex);
  spare_->bindings.push_back(std::move(binding));
}

Reorder::Reorder(const Layout& from, const Layout& to) {
  if (from == to) return;
  const WithoutOpenMP no_openmp;
  primitive_.emplace(dnnl::reorder::primitive_desc(engine(), from, engine(), to, base_options()));
}

void Reorder::run(const void* from, void* to, std::byte* scratch) const {
  primitive_.value().run({{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}, scratch);
}

std::int64_t count_pieces(const Operation& op) {
  // About 10 ms. A depthwise convolution does far less work in that time than a matmul.
  const double work_per_piece = op.op().starts_with("Depthwise") ? 5e7 : 4e8;
  constexpr double max_pieces_per_thread = 1e5;
  const int threads = planned_threads();
  const double each = std::ceil(estimate_work(op) / threads / work_per_piece);
  return threads * static_cast<std::int64_t>(std::clamp(each, 1.0, max_pieces_per_thread));
}

void activate(Epilogue::Activation activation, float* values, std::int64_t count) {
  if (activation == Epilogue::Activation::none) return;
  simd::apply(activation == Epilogue::Activation::relu ? Formula::relu : Formula::relu6, 0, values,
              values, values, count);
}

}  // namespace troupe::cpu
