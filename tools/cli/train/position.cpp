#include "train/position.hpp"

#include <fmt/core.h>

#include <fstream>

#include "support/json.hpp"

namespace troupe::cli {
namespace {

/// Every later release must go on reading each earlier version.
constexpr std::uint64_t format_version = 3;
/// Far beyond any real job, and far from overflow.
constexpr std::uint64_t max_count = std::uint64_t{1} << 53U;

std::uint64_t number_in(const Json& json, const std::string& key, std::uint64_t most = max_count) {
  const Json& value = json.at(key);
  if (value.is_number_unsigned() && value.get<std::uint64_t>() <= most) return value;
  throw std::out_of_range(fmt::format("'{}' cannot be {}", key, value.dump()));
}

std::string name_of(Shuffle shuffle) {
  return shuffle == Shuffle::feistel ? "feistel" : "fisher_yates";
}

Shuffle shuffle_in(const Json& json) {
  for (const Shuffle shuffle : {Shuffle::fisher_yates, Shuffle::feistel}) {
    if (json.at("shuffle") == name_of(shuffle)) return shuffle;
  }
  throw std::out_of_range(fmt::format("'shuffle' cannot be {}", json.at("shuffle").dump()));
}

Position position_in(const Json& json, std::uint64_t version) {
  const auto count = [&](const char* key) {
    return static_cast<std::int64_t>(number_in(json, key));
  };
  Position position{count("step"), count("rows_taken"), count("rows")};
  if (!json.at("seed").is_null()) position.seed = number_in(json, "seed", UINT64_MAX);
  if (version == 1) return position;
  json.at("model_sha256").get_to(position.model_sha256);
  json.at("data_sha256").get_to(position.data_sha256);
  json.at("random_streams").get_to(position.random_streams);
  if (version == 2) return position;
  position.shuffle = shuffle_in(json);
  json.at("classes").get_to(position.classes);
  return position;
}

}  // namespace

std::string text_of(const Position& position) {
  return to_line({{"format_version", format_version},
                  {"step", position.step},
                  {"rows_taken", position.rows_taken},
                  {"rows", position.rows},
                  {"seed", position.seed ? Json(*position.seed) : Json()},
                  {"model_sha256", position.model_sha256},
                  {"data_sha256", position.data_sha256},
                  {"random_streams", position.random_streams},
                  {"shuffle", name_of(position.shuffle)},
                  {"classes", position.classes}});
}

Position read_position(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(Code::permission_denied,
                fmt::format("{}: cannot open it: {}", path.native(), cause));
  }
  std::uint64_t version = 0;
  try {
    const Json json = Json::parse(file);
    version = number_in(json, "format_version");
    if (version >= 1 && version <= format_version) return position_in(json, version);
  } catch (const std::exception& error) {
    throw Error(Code::data_loss, fmt::format("{}: it is damaged: {}", path.native(), error.what()));
  }
  throw Error(Code::failed_precondition,
              fmt::format("{}: it has format version {}, and this release reads versions 1 to {}",
                          path.native(), version, format_version));
}

}  // namespace troupe::cli
