#include <unicode/locid.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

#include "devices/cpu/string/map_strings.hpp"
#include "devices/cpu/support/indices.hpp"
#include "devices/ops/sparse/ragged_rows.hpp"
#include "devices/ops/string/strings.hpp"
#include "devices/ops/string/unicode_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

std::string change_ascii_case(std::string text, bool to_upper) {
  const char first = to_upper ? 'a' : 'A';
  for (char& byte : text) {
    if (byte >= first && byte < first + 26) byte ^= 'a' ^ 'A';
  }
  return text;
}

std::string change_unicode_case(const std::string& text, bool to_upper) {
  // TensorFlow too reads only up to a NUL.
  auto letters = icu::UnicodeString::fromUTF8(text.c_str());
  const icu::Locale& neutral = icu::Locale::getRoot();
  std::string changed;
  (to_upper ? letters.toUpper(neutral) : letters.toLower(neutral)).toUTF8String(changed);
  return changed;
}

KernelPtr change_case(const Operation& op) {
  return map_strings<std::string>(
      op, [all = changes_unicode_case(op),
           to_upper = op.op() == "StringUpper"](const std::string& text) {
        return all ? change_unicode_case(text, to_upper) : change_ascii_case(text, to_upper);
      });
}

KernelPtr transcode(const Operation& op) {
  return make_kernel([name = op.op(), attributes = op.attributes(), count = op.shape(0).elements(),
                      encoder = UnicodeEncoder(op.attributes())](const KernelCall& call) {
    UnicodeDecoder decoder(name, attributes);
    CodePoints points;
    for (std::int64_t i = 0; i < count; ++i) {
      points.clear();
      decoder.decode(call.input<std::string>(0)[i], points);
      call.output<std::string>()[i] = encoder.encode(points);
    }
  });
}

KernelPtr encode(const Operation& op) {
  return make_kernel([count = op.shape(0)[0], dtype = op.dtype(1), rows = op.output().shape[0],
                      policy = UnicodePolicy(op.attributes()),
                      encoder = UnicodeEncoder(op.attributes())](const KernelCall& call) {
    using Action = UnicodePolicy::Action;
    Ints splits;
    for (std::int64_t i = 0; i <= rows; ++i) splits.push_back(read_index(call.inputs[1], dtype, i));
    require_row_splits(splits, count);
    CodePoints points(call.input<std::int32_t>(0), call.input<std::int32_t>(0) + count);
    for (std::int32_t& point : points) {
      if (U_IS_UNICODE_CHAR(point)) continue;
      require(policy.action != Action::refuse, "{} is no Unicode character", point);
      if (policy.action == Action::replace) point = policy.replacement;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      call.output<std::string>()[row] =
          encoder.encode({points.data() + splits[row], points.data() + splits[row + 1]});
    }
  });
}

KernelPtr script(const Operation& op) {
  return generate<std::int32_t>(op, [](std::int64_t i, const KernelCall& call) {
    UErrorCode status = U_ZERO_ERROR;
    return uscript_getScript(call.input<std::int32_t>(0)[i], &status);
  });
}

}  // namespace

KernelTable unicode_kernels() {
  return {
      {"StringLower", change_case}, {"StringUpper", change_case},    {"UnicodeEncode", encode},
      {"UnicodeScript", script},    {"UnicodeTranscode", transcode},
  };
}

}  // namespace troupe::cpu
