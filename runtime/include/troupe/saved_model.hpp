#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "troupe/status.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

using NamedTensors = std::map<std::string, Tensor>;

struct TensorSpec {
  std::string name;
  DType dtype = DType::invalid;
  PartialShape shape;
};

struct Signature {
  std::string name;
  /// Both sorted by name.
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  /// The op types that it reaches, sorted.
  std::vector<std::string> ops;
  /// Those that Troupe lacks, as "Op", or as "Op.attribute" for an attribute that it does not know.
  std::vector<std::string> unsupported;
  /// Why it cannot run, if it cannot.
  Status status;
};

/// A SavedModel folder, read into memory. It never changes, and copies are cheap.
class TROUPE_API SavedModel {
 public:
  explicit SavedModel(const std::filesystem::path& folder,
                      const std::vector<std::string>& tags = {"serve"});

  /// Sorted by name.
  const std::vector<Signature>& signatures() const;
  /// Throws NotFound, listing those that there are.
  const Signature& signature(std::string_view name) const;
  /// The values in the checkpoint.
  const NamedTensors& variables() const;
  /// A copy in which these variables have other values. Throws InvalidArgument for an unknown name,
  /// and for another dtype or shape.
  SavedModel with_variables(const NamedTensors& values) const;

 private:
  friend class Model;
  friend class ModelWriter;
  friend class CountedStep;
  struct Contents;

  explicit SavedModel(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  std::shared_ptr<const Contents> contents_;
};

}  // namespace troupe
