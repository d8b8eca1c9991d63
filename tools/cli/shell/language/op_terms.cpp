#include "shell/language/op_terms.hpp"

#include <algorithm>
#include <initializer_list>
#include <troupe/about.hpp>

namespace troupe::cli::shell {
namespace {

/// Each list has semicolons between its entries.
struct Row {
  const char* op;
  const char* inputs;
  const char* attributes;
  const char* outputs;
};

constexpr std::initializer_list<Row> rows{
#include "shell/language/op_terms.inc"
};

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

std::vector<Port> ports(std::string_view list) {
  std::vector<Port> all;
  while (!list.empty()) {
    std::string_view entry = take_until(list, ';');
    Port& port = all.emplace_back();
    port.is_list = entry.find('*') != std::string_view::npos;
    port.name = take_until(entry, ':');
    port.type = take_until(entry, '*');
    port.count = entry;
  }
  return all;
}

std::vector<Setting> settings(std::string_view list) {
  std::vector<Setting> all;
  while (!list.empty()) {
    std::string_view entry = take_until(list, ';');
    Setting& setting = all.emplace_back();
    setting.name = take_until(entry, ':');
    setting.kind = take_until(entry, '=');
    setting.fallback = entry;
  }
  return all;
}

}  // namespace

const Setting* OpTerms::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Setting::name);
  return found == attributes.end() ? nullptr : &*found;
}

bool OpTerms::follows_from_inputs(std::string_view attribute) const {
  return std::ranges::any_of(
      inputs, [&](const Port& port) { return port.type == attribute || port.count == attribute; });
}

std::optional<OpTerms> terms_of(std::string_view op) {
  const Row* row = std::ranges::find(rows, op, &Row::op);
  if (row == rows.end()) return {};
  return OpTerms{ports(row->inputs), settings(row->attributes), ports(row->outputs)};
}

const Words& op_names() {
  static const Words names = about().ops;
  return names;
}

}  // namespace troupe::cli::shell
