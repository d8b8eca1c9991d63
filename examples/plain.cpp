#include <iostream>
#include <troupe/troupe.hpp>

int main() {
  const troupe::Context context;
  const troupe::Model model(context, troupe::SavedModel("my_model"));
  const auto predict = model.signature("serving_default");
  const auto outputs = predict({{"x", troupe::load_tensor("batch.npy")}});
  std::cout << to_string(outputs.at("output_0")) << '\n';
}
