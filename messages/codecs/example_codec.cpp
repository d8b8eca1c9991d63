// TensorFlow's messages, with their field numbers:
//
//     Example          1: Features
//     SequenceExample  1: Features, 2: FeatureLists
//     Features         1: entries of (1: key, 2: Feature)
//     FeatureLists     1: entries of (1: key, 2: FeatureList)
//     FeatureList      1: a Feature for each step
//     Feature          1: list of strings, or 2: list of floats, or 3: list of integers
//     a list           1: values
#include "messages/codecs/example_codec.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "messages/codecs/proto_fields.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Notes where a feature's values are in the records, and copies them once their number is known.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const FeatureRequest& request) : request_(request) {
    require(request.dtype == DType::float32 || request.dtype == DType::int64 ||
                request.dtype == DType::string,
            "feature '{}' must be float32, int64 or string, not {}", request.key, request.dtype);
  }

  void reserve(std::size_t features) {
    pieces_.reserve(features);
    column_.splits.reserve(features + 1);
  }

  /// Appends the values of an example, or of one of its steps.
  void add(std::string_view feature) {
    constexpr std::array list_dtypes{DType::string, DType::float32, DType::int64};
    bool is_present = false;
    for (ProtoFields list(feature); list.next();) {
      if (list.type() != WireType::delimited || list.number() > list_dtypes.size()) continue;
      const DType dtype = list_dtypes[list.number() - 1];
      require(dtype == request_.dtype, "feature '{}' is {}, not {}", request_.key, dtype,
              request_.dtype);
      is_present = true;
      add_list(list.bytes());
    }
    column_.splits.push_back(count_);
    column_.present.push_back(is_present);
  }

  FeatureColumn finish() && {
    column_.values = Tensor::build(request_.dtype, {count_}, [&](void* memory) {
      switch (request_.dtype) {
        case DType::string: std::ranges::copy(pieces_, static_cast<std::string*>(memory)); break;
        case DType::float32: copy_floats(static_cast<char*>(memory)); break;
        default: decode_integers(static_cast<std::uint64_t*>(memory));
      }
    });
    return std::move(column_);
  }

 private:
  void add_list(std::string_view list) {
    // A number that is not packed is encoded like a packed list of one.
    WireType single = WireType::delimited;
    if (request_.dtype == DType::float32) single = WireType::fixed32;
    if (request_.dtype == DType::int64) single = WireType::varint;
    for (ProtoFields field(list); field.next();) {
      if (field.number() != 1 || (field.type() != WireType::delimited && field.type() != single)) {
        continue;
      }
      count_ += values_in(field.bytes());
      pieces_.push_back(field.bytes());
    }
  }

  std::int64_t values_in(std::string_view piece) const {
    if (request_.dtype == DType::string) return 1;
    if (request_.dtype == DType::float32) {
      if (piece.size() % sizeof(float) != 0) ProtoFields::refuse();
      return static_cast<std::int64_t>(piece.size() / sizeof(float));
    }
    const auto ends_varint = [](char byte) { return static_cast<std::uint8_t>(byte) < 0x80; };
    if (!piece.empty() && !ends_varint(piece.back())) ProtoFields::refuse();
    return std::ranges::count_if(piece, ends_varint);
  }

  void copy_floats(char* next) const {
    for (const std::string_view piece : pieces_) next += piece.copy(next, piece.size());
  }

  /// It does not branch on where a varint ends, which for pixels or ids cannot be predicted.
  void decode_integers(std::uint64_t* next) const {
    for (const std::string_view piece : pieces_) {
      std::uint64_t value = 0;
      std::uint64_t shift = 0;
      for (const std::uint8_t byte : piece) {
        if (shift >= 64) ProtoFields::refuse();
        *next = value |= std::uint64_t{byte & 0x7FU} << shift;
        // All ones if the varint goes on.
        const std::uint64_t continues = 0 - (std::uint64_t{byte} >> 7U);
        next += continues + 1;
        value &= continues;
        shift = (shift + 7) & continues;
      }
    }
  }

  FeatureRequest request_;
  FeatureColumn column_;
  /// Strings, or packed numbers.
  std::vector<std::string_view> pieces_;
  std::int64_t count_ = 0;
};

/// Finds the entries that are asked for in a map of features or of feature lists.
class EntryFinder {
 public:
  /// `field` is the map's number in a record.
  EntryFinder(std::span<const FeatureRequest> requests, std::uint64_t field) : field_(field) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      require(positions_.emplace(requests[i].key, i).second, "feature '{}' is requested twice",
              requests[i].key);
    }
  }

  /// A value for each request, whose data is null if the map lacks it.
  std::span<const std::string_view> find(std::string_view record) {
    // The last place takes the entries that are not asked for.
    found_.assign(positions_.size() + 1, {});
    std::size_t index = 0;
    // Examples can be merged by concatenation, and then the last entry of a key counts.
    for (ProtoFields map(record); map.next(field_);) {
      for (ProtoFields entry(map.bytes()); entry.next(1);) {
        std::string_view key = entry.bytes().substr(0, 0);
        std::string_view value = key;
        for (ProtoFields part(entry.bytes()); part.next();) {
          if (part.is_delimited(1)) key = part.bytes();
          if (part.is_delimited(2)) value = part.bytes();
        }
        found_[position_of(key, index++)] = value;
      }
    }
    return std::span(found_).first(positions_.size());
  }

 private:
  /// The records of a batch mostly have their keys in one order, which spares hashing them.
  std::size_t position_of(std::string_view key, std::size_t index) {
    auto& recent = recent_[index % recent_.size()];
    if (recent.first.data() == nullptr || recent.first != key) {
      const auto known = positions_.find(key);
      recent = {key, known != positions_.end() ? known->second : positions_.size()};
    }
    return recent.second;
  }

  std::uint64_t field_;
  std::unordered_map<std::string_view, std::size_t> positions_;
  std::array<std::pair<std::string_view, std::size_t>, 256> recent_{};
  std::vector<std::string_view> found_;
};

/// Calls `add(request, value)` for each request and record, with the entry of the map `field`.
template <class Add>
void for_each_entry(std::span<const std::string> records, std::span<const FeatureRequest> requests,
                    std::uint64_t field, const Add& add) {
  EntryFinder finder(requests, field);
  for (std::size_t example = 0; example < records.size(); ++example) {
    try {
      const auto found = finder.find(records[example]);
      for (std::size_t i = 0; i < found.size(); ++i) add(i, found[i]);
    } catch (...) {
      rethrow_with_context(fmt::format("example {}", example));
    }
  }
}

}  // namespace

std::vector<FeatureColumn> decode_examples(std::span<const std::string> records,
                                           std::span<const FeatureRequest> requests) {
  std::vector<ColumnBuilder> builders(requests.begin(), requests.end());
  for (ColumnBuilder& builder : builders) builder.reserve(records.size());
  for_each_entry(records, requests, 1,
                 [&](std::size_t i, std::string_view feature) { builders[i].add(feature); });
  std::vector<FeatureColumn> columns;
  for (ColumnBuilder& builder : builders) columns.push_back(std::move(builder).finish());
  return columns;
}

SequenceColumns decode_sequence_examples(std::span<const std::string> records,
                                         std::span<const FeatureRequest> context,
                                         std::span<const FeatureRequest> lists) {
  SequenceColumns columns{decode_examples(records, context),
                          std::vector<FeatureListColumn>(lists.size())};
  std::vector<ColumnBuilder> builders(lists.begin(), lists.end());
  for_each_entry(records, lists, 2, [&](std::size_t i, std::string_view list) {
    FeatureListColumn& column = columns.lists[i];
    std::int64_t steps = column.splits.back();
    for (ProtoFields step(list); step.next(1); ++steps) builders[i].add(step.bytes());
    column.splits.push_back(steps);
    column.present.push_back(list.data() != nullptr);
  });
  for (std::size_t i = 0; i < lists.size(); ++i) {
    columns.lists[i].steps = std::move(builders[i]).finish();
  }
  return columns;
}

}  // namespace troupe
