#pragma once

#include "shell/language/session.hpp"

namespace troupe::cli::shell {

struct Completion {
  /// The part of a word that has been typed, and that a candidate replaces.
  std::string typed;
  /// The candidates, sorted. One may end with what has to follow it, such as an op's bracket.
  Words candidates;
};

/// The completions of `line`. It never waits.
Completion complete(Session& session, std::string_view line);

}  // namespace troupe::cli::shell
