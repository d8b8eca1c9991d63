#include "runtime/formats/graphdef/text_format.hpp"

#include <google/protobuf/any.pb.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <map>
#include <set>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

namespace pb = google::protobuf;

// protobuf's limit for binary files.
constexpr int max_nesting = 100;

constexpr std::string_view package = "troupe.schema.";

// Indexed by TensorFlow's DataType. The number of each reference type is 100 more.
constexpr std::array dtype_names{"INVALID",
                                 "FLOAT",
                                 "DOUBLE",
                                 "INT32",
                                 "UINT8",
                                 "INT16",
                                 "INT8",
                                 "STRING",
                                 "COMPLEX64",
                                 "INT64",
                                 "BOOL",
                                 "QINT8",
                                 "QUINT8",
                                 "QINT32",
                                 "BFLOAT16",
                                 "QINT16",
                                 "QUINT16",
                                 "UINT16",
                                 "COMPLEX128",
                                 "HALF",
                                 "RESOURCE",
                                 "VARIANT",
                                 "UINT32",
                                 "UINT64",
                                 "FLOAT8_E5M2",
                                 "FLOAT8_E4M3FN",
                                 "FLOAT8_E4M3FNUZ",
                                 "FLOAT8_E4M3B11FNUZ",
                                 "FLOAT8_E5M2FNUZ",
                                 "INT4",
                                 "UINT4",
                                 "INT2",
                                 "UINT2"};

/// Whether a field that our schema lacks can only be a misspelling, which would silently change a
/// result. Outside the nodes, unknown fields may come from a newer TensorFlow, and are ignored.
bool is_misspelt(const std::string& type, const std::string& field) {
  // What TensorFlow's messages have beyond ours.
  static const std::map<std::string, std::set<std::string>> unread{
      {"Attribute", {}},
      {"Attribute.Function", {}},
      {"Attribute.List", {}},
      {"Function", {"arg_attr", "resource_arg_unique_id"}},
      {"Node", {"experimental_debug_info", "experimental_type"}},
      {"Shape", {}},
      {"Shape.Dim", {"name"}},
      {"Tensor", {"float8_val", "resource_handle_val", "version_number"}},
      {"Tensor.Variant", {}},
      {"TensorInfo", {}},
  };
  const auto found = unread.find(type);
  return type.ends_with("Entry") || (found != unread.end() && !found->second.contains(field));
}

void add_dtypes(pb::EnumDescriptorProto& dtypes) {
  dtypes.set_name("DataType");
  for (const bool is_reference : {false, true}) {
    int number = is_reference ? 100 : 0;
    for (const char* name : dtype_names) {
      pb::EnumValueDescriptorProto& value = *dtypes.add_value();
      value.set_name(fmt::format("DT_{}{}", name, is_reference ? "_REF" : ""));
      value.set_number(number++);
    }
  }
}

void use_tensorflow_names(pb::DescriptorProto& message) {
  // A map's entries must be named after its field. As a list they have the same encoding.
  message.clear_options();
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    if (field.name() == "dtype" || field.name() == "dtypes") {
      field.set_type(pb::FieldDescriptorProto::TYPE_ENUM);
      field.set_type_name(".troupe.schema.DataType");
    }
    if (field.name() == "encoded_nodes") {
      field.set_type(pb::FieldDescriptorProto::TYPE_MESSAGE);
      field.set_type_name(".troupe.schema.Node");
    }
    if (field.type_name() == ".troupe.schema.Any") field.set_type_name(".google.protobuf.Any");
    // Where a schema gives no such name, protoc makes one up in camel case.
    if (std::ranges::none_of(field.json_name(), boost::is_upper())) {
      field.set_name(field.json_name());
    }
  }
  for (pb::DescriptorProto& nested : *message.mutable_nested_type()) use_tensorflow_names(nested);
}

/// Troupe's schemas with TensorFlow's names for fields and dtypes, and the same encoding.
class TensorFlowNames final : public pb::TextFormat::Finder {
 public:
  TensorFlowNames() {
    static constexpr std::initializer_list<signed char> encoded{
#include "model_descriptors.inc"
    };
    pb::FileDescriptorSet schemas;
    schemas.ParseFromArray(encoded.begin(), static_cast<int>(encoded.size()));
    pb::FileDescriptorProto any;
    pb::Any::descriptor()->file()->CopyTo(&any);
    pool_.BuildFile(any);
    add_dtypes(*schemas.mutable_file(0)->add_enum_type());
    for (pb::FileDescriptorProto& file : *schemas.mutable_file()) {
      file.add_dependency(any.name());
      file.clear_options();
      for (pb::DescriptorProto& message : *file.mutable_message_type())
        use_tensorflow_names(message);
      if (pool_.BuildFile(file) == nullptr) fail(Code::internal, "cannot respell {}", file.name());
    }
  }

  const pb::Descriptor* counterpart(const std::string& type) const {
    return pool_.FindMessageTypeByName(type);
  }

  const pb::Descriptor* FindAnyType(const pb::Message& /*any*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    // Only assets are read. Any other type is parsed as a message that ignores nearly every field.
    return counterpart(name == "tensorflow.AssetFileDef" ? "troupe.schema.Asset"
                                                         : "troupe.schema.SavedModel");
  }

 private:
  pb::DescriptorPool pool_;
};

/// The parser skips every field that our schemas lack, and warns of it.
class FirstError final : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }

  void AddWarning(int line, int column, const std::string& message) override {
    // As in: Message type "troupe.schema.Node" has no field named "inptu".
    std::vector<std::string> parts;
    boost::split(parts, message, [](char each) { return each == '"'; });
    if (parts.size() < 4 || !parts[1].starts_with(package)) return;
    const std::string type = parts[1].substr(package.size());
    if (!is_misspelt(type, parts[3])) return;
    AddError(line, column, fmt::format("{} has no field '{}'", type, parts[3]));
  }

  std::string text;
};

std::string to_binary(std::string_view text, const std::string& type) {
  static const TensorFlowNames names;
  pb::DynamicMessageFactory factory;
  pb::Arena arena;
  pb::Message* message = factory.GetPrototype(names.counterpart(type))->New(&arena);
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&names);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(max_nesting);
  const pb::LogSilencer quiet;
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  if (!parser.Parse(&input, message) || !error.text.empty())
    fail(Code::data_loss, "{}", error.text);
  return message->SerializeAsString();
}

}  // namespace

// The binary form has a control character among its first few tags and lengths.
bool is_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](unsigned char byte) {
    return byte < ' ' && (byte < '\t' || byte > '\r');
  });
}

// Protobuf's tokenizer skips a byte-order mark only when it reads .proto files.
void parse_text(std::string_view text, pb::MessageLite& message) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  parse_message(to_binary(text, message.GetTypeName()), message, "it");
}

}  // namespace troupe
