#include "support/trace_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <troupe/status.hpp>

#include "support/json.hpp"

namespace troupe::cli {
namespace {

using Span = TraceFile::Span;
using Kind = Span::Kind;
using Time = std::chrono::steady_clock::time_point;

/// An arrow is tied to the span that its end lies within, so no span may be shorter.
constexpr std::chrono::nanoseconds shortest_span{4};

Kind kind_of(RunMetadata::Activity::Kind kind) {
  switch (kind) {
    case RunMetadata::Activity::Kind::send: return Kind::send;
    case RunMetadata::Activity::Kind::receive: return Kind::receive;
    case RunMetadata::Activity::Kind::collective: return Kind::collective;
    case RunMetadata::Activity::Kind::call: break;
  }
  return Kind::call;
}

std::string_view category_of(Kind kind) {
  switch (kind) {
    case Kind::call: return "call";
    case Kind::kernel: return "kernel";
    case Kind::collective: return "collective";
    case Kind::send:
    case Kind::receive: break;
  }
  return "transfer";
}

std::string json_string(const std::string& text) {
  std::string line = to_line(text);
  line.pop_back();
  return line;
}

struct Arrow {
  const Span* from;
  const Span* to;
};

/// Adds an arrow from each send to its receive. `spans` have one key, and are in order.
void link_transfers(const std::vector<const Span*>& spans, std::vector<Arrow>& arrows) {
  auto receive = spans.begin();
  for (const Span* send : spans) {
    if (send->kind != Kind::send) continue;
    receive = std::ranges::find(receive, spans.end(), Kind::receive, &Span::kind);
    if (receive == spans.end()) return;
    arrows.push_back({send, *receive++});
  }
}

/// Adds an arrow from the member that came last, and so held up the others, to each of them. Keys
/// recur with each step, so a collective ends where a member appears for the second time.
void link_collectives(const std::vector<const Span*>& spans, std::vector<Arrow>& arrows) {
  for (auto first = spans.begin(), next = first; first != spans.end(); first = next) {
    const auto belongs = [&](const Span& span) {
      return std::none_of(first, next, [&](const Span* earlier) {
        return earlier->process == span.process && earlier->device == span.device;
      });
    };
    while (next != spans.end() && belongs(**next)) ++next;
    const Span* last = *(next - 1);
    for (auto other = first; *other != last; ++other) {
      // A span whose partners' records were lost must not be taken for a member of the next
      // collective.
      if ((*other)->end > last->start) arrows.push_back({last, *other});
    }
  }
}

std::vector<Arrow> arrows_between(const std::vector<Span>& spans) {
  std::map<std::string_view, std::vector<const Span*>> by_key;
  for (const Span& span : spans) {
    if (span.kind != Kind::call && span.kind != Kind::kernel) by_key[span.key].push_back(&span);
  }
  std::vector<Arrow> arrows;
  for (const auto& [key, related] : by_key) {
    (related[0]->kind == Kind::collective ? link_collectives : link_transfers)(related, arrows);
  }
  return arrows;
}

/// Chrome's trace event format.
class Writer {
 public:
  Writer(std::ostream& out, Time origin) : out_(&out), origin_(origin) {}

  /// Spans that overlap need rows of their own. They must come in order.
  void place(Span& span) {
    const auto [process, is_new] = processes_.try_emplace(span.process, processes_.size() + 1);
    if (is_new) {
      label(span, "process_name", span.process.empty() ? "troupe" : "node " + span.process);
    }
    const std::string track = fmt::format("{} {}s", span.device, category_of(span.kind));
    std::vector<Row>& rows = rows_[{span.process, track}];
    auto row = std::ranges::find_if(rows, [&](const Row& each) { return each.end <= span.start; });
    const bool is_added = row == rows.end();
    if (is_added) row = rows.insert(row, {++last_row_});
    row->end = span.end;
    span.row = row->number;
    if (is_added) label(span, "thread_name", track);
  }

  void draw(const Span& span) {
    std::string name = span.name;
    std::string arguments = fmt::format(R"("bytes":{})", span.bytes);
    if (span.kind == Kind::send) name = "send " + name;
    if (span.kind == Kind::receive) name = "receive " + name;
    if (span.kind == Kind::kernel) arguments = R"("node":)" + json_string(span.key);
    if (span.kind == Kind::collective) arguments += R"(,"key":)" + json_string(span.key);
    event(span, fmt::format(R"("ph":"X","cat":"{}","name":{},"ts":{},"dur":{},"args":{{{}}})",
                            category_of(span.kind), json_string(name),
                            microseconds(span.start - origin_), microseconds(span.end - span.start),
                            span.kind == Kind::call ? "" : arguments));
  }

  void draw(const Arrow& arrow) {
    const std::string both = fmt::format(R"("cat":"{0}","name":"{0}","id":{1})",
                                         category_of(arrow.from->kind), ++last_arrow_);
    const std::chrono::nanoseconds inside(1);
    event(*arrow.from, fmt::format(R"("ph":"s",{},"ts":{})", both,
                                   microseconds(arrow.from->start + inside - origin_)));
    event(*arrow.to, fmt::format(R"("ph":"f","bp":"e",{},"ts":{})", both,
                                 microseconds(arrow.to->end - inside - origin_)));
  }

 private:
  struct Row {
    int number = 0;
    Time end;
  };

  static std::string microseconds(std::chrono::nanoseconds time) {
    return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
  }

  void label(const Span& place, std::string_view what, const std::string& name) {
    event(place,
          fmt::format(R"("ph":"M","name":"{}","args":{{"name":{}}})", what, json_string(name)));
  }

  void event(const Span& place, const std::string& fields) {
    *out_ << fmt::format(R"({}{{"pid":{},"tid":{},{}}})", std::exchange(separator_, ",\n"),
                         processes_.at(place.process), place.row, fields);
  }

  std::ostream* out_;
  Time origin_;
  std::string_view separator_ = "\n";
  std::map<std::string, std::size_t> processes_;
  std::map<std::pair<std::string, std::string>, std::vector<Row>> rows_;
  /// Above the processes' numbers, because Perfetto takes an equal one for a main thread.
  int last_row_ = 1000;
  std::size_t last_arrow_ = 0;
};

void require_written(const std::ostream& file, const std::string& path) {
  if (file) return;
  throw Error(Code::invalid_argument,
              fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
}

}  // namespace

void TraceFile::add(const RunMetadata& metadata) {
  dropped_ += metadata.dropped;
  const std::size_t count = metadata.node_stats.size() + metadata.activities.size();
  if (spans_.size() + count > max_spans) {
    dropped_ += count;
    return;
  }
  const auto add_span = [&](Span span, std::chrono::nanoseconds duration) {
    const std::string task = span.device.substr(0, span.device.rfind("/device:"));
    const auto node = metadata.addresses.find(task);
    if (node != metadata.addresses.end()) span.process = node->second;
    span.device.erase(0, (task + "/device:").size());
    span.end = span.start + std::max(duration, shortest_span);
    spans_.push_back(std::move(span));
  };
  for (const auto& [node, op, device, start, duration] : metadata.node_stats) {
    add_span({.device = device, .name = op, .key = node, .start = start}, duration);
  }
  for (const auto& [kind, name, device, key, bytes, start, duration] : metadata.activities) {
    add_span({kind_of(kind), "", device, name, key, bytes, start}, duration);
  }
}

void TraceFile::write_after(const std::function<void()>& work) {
  if (!is_wanted()) return work();
  require_written(std::ofstream(path_, std::ios::app), path_);
  try {
    work();
  } catch (const Error&) {
    try {
      write();
    } catch (const Error& error) {
      std::cerr << error.status().message << '\n';
    }
    throw;
  }
  write();
}

void TraceFile::write() {
  std::ranges::stable_sort(spans_, {}, &Span::start);
  std::ofstream file(path_);
  file << R"({"displayTimeUnit":"ns","traceEvents":[)";
  Writer writer(file, spans_.empty() ? Time() : spans_[0].start);
  for (Span& span : spans_) {
    writer.place(span);
    writer.draw(span);
  }
  for (const Arrow& arrow : arrows_between(spans_)) writer.draw(arrow);
  file << "\n]}\n";
  file.close();
  require_written(file, path_);
  if (dropped_ > 0) {
    std::cerr << fmt::format("{} has {} spans, and no room for {} more\n", path_, spans_.size(),
                             dropped_);
  }
}

}  // namespace troupe::cli
