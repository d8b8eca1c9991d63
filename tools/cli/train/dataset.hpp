#pragma once

#include <troupe/dataset.hpp>

#include "support/flags.hpp"

namespace troupe::cli {

/// The rows that `--data` or `--eval` names.
class Dataset : public troupe::Dataset {
 public:
  Dataset(const Bindings& files, const Signature& signature);

  /// Throws if both are folders of images, and a label would mean another class in `other`.
  void require_classes_of(const Dataset& other) const;
};

}  // namespace troupe::cli
