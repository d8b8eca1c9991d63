#pragma once

#include <filesystem>
#include <string>

namespace troupe::test {

std::filesystem::path fixture(const std::string& name);

}  // namespace troupe::test
