#pragma once

#include <filesystem>
#include <string>

namespace troupe::test {

std::filesystem::path fixture(const std::string& name);

/// A new folder, which is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

 private:
  std::filesystem::path folder_;
};

}  // namespace troupe::test
