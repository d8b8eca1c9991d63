#include "commands/requests.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::cli {

std::vector<std::filesystem::path> list_requests(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".npz" && !is_hidden) files.push_back(entry.path());
  }
  if (files.empty()) {
    throw Error(Code::not_found, fmt::format("no requests in {}: {}", folder.string(),
                                             error ? error.message() : "it has no .npz file"));
  }
  std::ranges::sort(files, {}, [](const std::filesystem::path& file) {
    return std::pair(file.native().size(), file.native());
  });
  return files;
}

NamedTensors read_request(const ModelCall& call, const std::filesystem::path& file) {
  std::vector<std::string> wanted;
  for (const TensorSpec& spec : call.function.signature().inputs) {
    if (!call.inputs.contains(spec.name)) wanted.push_back(spec.name);
  }
  NamedTensors inputs = call.inputs;
  for (const std::string& name : wanted) {
    // A file's only array would otherwise be taken for each of several inputs.
    inputs[name] = load_tensor(file.string() + (wanted.size() > 1 ? ":" + name : ""), name);
  }
  return inputs;
}

}  // namespace troupe::cli
