#include "tests/support/models.hpp"

#include <troupe/troupe.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {

void check_inference(const std::string& device) {
  const auto folder = fixture("models/residual");
  Context context;
  const Function predict = Model(context, SavedModel(folder), device).signature();
  CHECK_CLOSE(predict({{"x", load_tensor(folder / "x.npy")}}).at("output_0"),
              load_tensor(folder / "y.npy"), 1e-6);
}

void check_training(const std::string& device) {
  Context context;
  for (const char* name : {"models/classifier", "models/regressor"}) {
    const auto folder = fixture(name);
    const Function step = Model(context, SavedModel(folder), device).signature("train");
    const NamedTensors batch{{"x", load_tensor(folder / "x.npy")},
                             {"labels", load_tensor(folder / "labels.npy")},
                             {"group_size", Tensor::scalar(1)},
                             {"group_key", Tensor::scalar(1)}};
    std::vector<float> losses(20);
    for (float& loss : losses) loss = step(batch).at("loss").values<float>()[0];
    CHECK_CLOSE(floats(losses), load_tensor(folder / "losses.npy"), 1e-5);
  }
}

}  // namespace troupe::test
