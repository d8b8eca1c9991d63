#include "actors/training/share.hpp"

namespace troupe {

Share share_of(std::int64_t batch_rows, std::int64_t rank, std::int64_t members) {
  if (rank >= batch_rows) return {0, 0, batch_rows, members};
  const std::int64_t least = batch_rows / members;
  const std::int64_t longer = batch_rows % members;
  return {(rank * least) + std::min(rank, longer), least + (rank < longer ? 1 : 0), batch_rows,
          members};
}

std::map<std::string, Tensor> inputs_for(const Share& share, int group_key) {
  const std::array numbers{share.first, share.rows, share.batch_rows, share.members};
  std::map<std::string, Tensor> inputs{
      {"group_size", Tensor::scalar(static_cast<int>(share.members))},
      {"group_key", Tensor::scalar(group_key)}};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    inputs[share_inputs.at(i)] = Tensor::build(DType::uint8, {numbers.at(i), 0}, [](void*) {});
  }
  return inputs;
}

}  // namespace troupe
