#include "actors/calls/write_locks.hpp"

#include <algorithm>

#include "devices/plan/execute/bound_function.hpp"

namespace troupe {

WriteLocks::Writer::Writer(CallId its_call, std::shared_ptr<BoundFunction> its_function)
    : call(its_call), function(std::move(its_function)), claim(function->writes()) {}

bool WriteLocks::acquire(CallId call, const std::shared_ptr<BoundFunction>& function) {
  if (function->writes().empty()) return true;
  Writer& writer = writers_.emplace_back(call, function);
  writer.has_locks = is_first_writer(writer);
  return writer.has_locks;
}

std::vector<CallId> WriteLocks::release(CallId call) {
  std::vector<CallId> next;
  if (writers_.remove_if([&](const Writer& writer) { return writer.call == call; }) == 0) {
    return next;
  }
  for (Writer& writer : writers_) {
    if (writer.has_locks || !is_first_writer(writer)) continue;
    writer.has_locks = true;
    next.push_back(writer.call);
  }
  return next;
}

bool WriteLocks::is_first_writer(const Writer& writer) const {
  const auto wanted = writer.function->writes();
  for (const Writer& earlier : writers_) {
    if (&earlier == &writer) break;
    if (std::ranges::find_first_of(wanted, earlier.function->writes()) != wanted.end())
      return false;
  }
  return true;
}

}  // namespace troupe
