#include "devices/ops/image/non_max_suppression.hpp"

#include <algorithm>
#include <tuple>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

struct Detection {
  const float* box;
  float score;
  std::int64_t label;
};

/// Suppresses within each class, and keeps the best of all classes.
struct CombinedSuppression {
  /// [batch, boxes, 1 or classes, 4]
  Shape boxes;
  std::int64_t classes;
  std::int64_t total;
  bool clips;

  std::vector<Detection> detect(const KernelCall& call, const Suppression& rule,
                                std::int64_t image) const {
    std::vector<Detection> detections;
    const std::int64_t stride = boxes[2] * 4;
    for (std::int64_t label = 0; boxes[1] > 0 && label < classes; ++label) {
      const float* corners =
          call.input<float>(0) + (image * boxes[1] * stride) + (boxes[2] > 1 ? label * 4 : 0);
      const float* scores = call.input<float>(1) + (image * boxes[1] * classes) + label;
      for (const auto [index, score] :
           rule.select(boxes[1], {corners, stride}, {scores, classes})) {
        detections.push_back({corners + (index * stride), score, label});
      }
    }
    // Ties keep the order in which they were selected.
    std::ranges::sort(detections, [](const Detection& a, const Detection& b) {
      return std::tie(b.score, a.label, a.box) < std::tie(a.score, b.label, b.box);
    });
    detections.resize(std::min(std::ssize(detections), total));
    return detections;
  }

  void write(const KernelCall& call, const std::vector<Detection>& detections,
             std::int64_t image) const {
    constexpr std::array<float, 4> nowhere{};
    for (std::int64_t i = 0; i < total; ++i) {
      const auto [box, score, label] =
          i < std::ssize(detections) ? detections[i] : Detection{nowhere.data(), 0, 0};
      const std::int64_t place = (image * total) + i;
      std::transform(box, box + 4, call.output<float>(0) + (place * 4),
                     [&](float x) { return clips ? std::clamp(x, 0.0F, 1.0F) : x; });
      call.output<float>(1)[place] = score;
      call.output<float>(2)[place] = static_cast<float>(label);
    }
    call.output<std::int32_t>(3)[image] = static_cast<std::int32_t>(detections.size());
  }

  void operator()(const KernelCall& call) const {
    const Suppression rule{*call.input<std::int32_t>(2), *call.input<float>(4),
                           *call.input<float>(5)};
    require(rule.max_overlap >= 0 && rule.max_overlap <= 1, "iou_threshold {} is not in [0, 1]",
            rule.max_overlap);
    parallel_for(call.threads, boxes[0], [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) write(call, detect(call, rule, i), i);
    });
  }
};

KernelPtr combined_suppression(const Operation& op) {
  return make_kernel(CombinedSuppression{op.shape(0), op.shape(1)[2], op.output().shape[1],
                                         op.attribute<bool>("clip_boxes")});
}

}  // namespace

KernelTable suppression_kernels() {
  return {
      {"CombinedNonMaxSuppression", combined_suppression},
  };
}

}  // namespace troupe::cpu
