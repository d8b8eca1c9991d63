#include "runtime/formats/saved_model/load_budget.hpp"

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

void LoadBudget::spend(std::size_t bytes) {
  if (bytes > left_) {
    fail(Code::resource_exhausted,
         "the model's tensors would take more than 1 GiB plus {} times the size of its files",
         per_byte_of_file);
  }
  left_ -= bytes;
}

void LoadBudget::spend_on(const schema::Node& node) {
  for (const auto& [name, attribute] : node.attributes()) {
    if (!attribute.has_tensor()) continue;
    const schema::Tensor& tensor = attribute.tensor();
    with_context("node '" + node.name() + "'", [&] {
      spend(decode_type(tensor).byte_size());
      spend(repeated_string_bytes(tensor));
    });
  }
}

}  // namespace troupe
