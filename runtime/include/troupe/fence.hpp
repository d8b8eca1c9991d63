#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "troupe/export.hpp"

namespace troupe {

/// One coordinator's time in charge of a job. Each successor has a higher number.
struct Term {
  std::string job;
  std::uint64_t number = 0;
};

/// A term's right to change the entries of a folder, which a higher term revokes. It needs no clock
/// and no help from the deposed process, which may be frozen at any point and resume later.
///
/// The right is a subfolder that is named for the term. Its holder changes entries only by renames
/// out of that subfolder or into it, and those fail once a successor has removed it.
class TROUPE_API Fence {
 public:
  /// Revokes all lower terms. Throws Aborted if a higher term has been here, and FailedPrecondition
  /// if a process of another job holds a fence. Fences with different `subject`s, such as the names
  /// of two files, are independent.
  Fence(const std::filesystem::path& folder, Term term, const std::string& subject = "");
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  /// The highest term that has a subfolder here, or 0.
  static std::uint64_t last_term(const std::filesystem::path& folder,
                                 const std::string& subject = "");
  /// Whether an entry of this name is the subfolder of a fence without a subject.
  static bool is_subfolder(const std::filesystem::path& name);

  const Term& term() const { return term_; }
  /// The subfolder. Never create it again, as a call that makes missing parents would.
  const std::filesystem::path& path() const { return path_; }
  bool has_predecessor() const { return has_predecessor_; }
  /// Throws Aborted if the term has been revoked.
  void require_held() const;
  /// Leaves the subfolder behind at the end, so that a lower term that comes late is still refused.
  void keep() { stays_ = true; }

 private:
  void revoke(const std::filesystem::path& subfolder) const;
  void release() noexcept;

  Term term_;
  /// What errors name.
  std::filesystem::path subject_;
  std::filesystem::path path_;
  /// Holds a lock on the subfolder, which shows other jobs that this one is alive.
  int descriptor_ = -1;
  bool has_predecessor_ = false;
  bool stays_ = false;
};

}  // namespace troupe
