#include "troupe/about.hpp"

#include <fmt/core.h>
#include <oneapi/dnnl/dnnl.h>

#include <caf/config.hpp>

#include "actors/links/hello.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {

About about() {
  const dnnl_version_t& onednn = *dnnl_version();
  About facts{
      .versions = {
          {"CAF", fmt::format("{}.{}.{}", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION)},
          {"oneDNN", fmt::format("{}.{}.{}", onednn.major, onednn.minor, onednn.patch)},
          {"protocol", std::to_string(protocol_version)}}};
  for (const OpDefinition& op : all_ops()) {
    if (!op.name.starts_with('_')) facts.ops.emplace_back(op.name);
  }
  return facts;
}

}  // namespace troupe
