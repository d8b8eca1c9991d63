#include "troupe/fence.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zlib.h>

#include <charconv>
#include <optional>

#include "messages/support/fail.hpp"
#include "runtime/formats/io/durable_files.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// A fence's subfolder. Its name is a prefix, the term's number, and a suffix for the job.
struct Claim {
  fs::path name;
  std::uint64_t number = 0;
  std::string job_suffix;
};

std::string claim_prefix(const std::string& subject) {
  return subject.empty() ? ".troupe-term-" : fmt::format(".{}.troupe-term-", subject);
}

std::string job_suffix(const std::string& job) {
  return fmt::format("-{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(job.data()), job.size()));
}

std::optional<Claim> parse_claim(const std::string& name, const std::string& subject) {
  const std::string prefix = claim_prefix(subject);
  if (!name.starts_with(prefix)) return {};
  Claim claim{name};
  const auto [rest, error] =
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), claim.number);
  claim.job_suffix = rest;
  if (error != std::errc() || claim.job_suffix.size() != job_suffix("").size()) return {};
  return claim;
}

std::vector<Claim> claims_in(const fs::path& folder, const std::string& subject) {
  std::vector<Claim> claims;
  for (const fs::path& name : names_in(folder)) {
    if (auto claim = parse_claim(name, subject)) claims.push_back(std::move(*claim));
  }
  return claims;
}

bool is_locked(const fs::path& subfolder) {
  const UniqueFd opened(open(subfolder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return opened && flock(opened.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/// Takes each folder out of its parent before it empties it. An NFS client that still has the
/// handles of the parents could otherwise commit a folder that has lost some of its files.
void remove_top_down(const fs::path& folder) {
  std::error_code stays;
  if (fs::is_directory(fs::symlink_status(folder, stays))) {
    int count = 0;
    for (const fs::path& name : names_in(folder)) {
      const fs::path detached = fmt::format("{}.{}", folder.native(), count++);
      if (std::rename((folder / name).c_str(), detached.c_str()) == 0) remove_top_down(detached);
    }
  }
  fs::remove_all(folder, stays);
}

}  // namespace

Fence::Fence(const fs::path& folder, Term term, const std::string& subject)
    : term_(std::move(term)), subject_(subject.empty() ? folder : folder / subject) {
  const std::string suffix = job_suffix(term_.job);
  path_ = folder / fmt::format("{}{}{}", claim_prefix(subject), term_.number, suffix);
  const auto refuse_other_job = [&] {
    fail(Code::failed_precondition, "{}: another job is writing to it", subject_.native());
  };
  const auto lower_claims = [&] {
    std::vector<Claim> claims = claims_in(folder, subject);
    std::erase_if(claims, [&](const Claim& claim) { return claim.name == path_.filename(); });
    for (const Claim& claim : claims) {
      if (claim.job_suffix != suffix && is_locked(folder / claim.name)) refuse_other_job();
      if (claim.number <= term_.number) continue;
      fail(Code::aborted, "{}: term {} has taken it over from term {}", subject_.native(),
           claim.number, term_.number);
    }
    return claims;
  };
  // A term that has been revoked must not get its subfolder back, even for a moment.
  lower_claims();
  const auto mode = static_cast<mode_t>(fs::status(folder).permissions());
  if (mkdir(path_.c_str(), S_IRWXU | (mode & (S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH))) != 0) {
    if (errno != EEXIST) with_context(subject_.native(), [] { fail_with_errno("claim it"); });
    has_predecessor_ = true;
  }
  // Failing must not remove a subfolder that an earlier Fence of this term has kept.
  stays_ = has_predecessor_;
  try {
    descriptor_ = open_path(path_, O_RDONLY | O_DIRECTORY).release();
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) refuse_other_job();
    // Of two terms that claim at once, at least one now sees the other.
    for (const Claim& claim : lower_claims()) {
      has_predecessor_ = true;
      revoke(folder / claim.name);
    }
  } catch (...) {
    const Status held = catch_status([this] { require_held(); });
    release();
    if (!held.ok()) throw Error(held);
    throw;
  }
}

Fence::~Fence() {
  release();
}

void Fence::release() noexcept {
  if (std::error_code stays; !stays_) fs::remove_all(path_, stays);
  if (descriptor_ >= 0) close(descriptor_);
}

void Fence::revoke(const fs::path& subfolder) const {
  if (rmdir(subfolder.c_str()) == 0 || errno == ENOENT) return;
  const fs::path revoked = path_ / subfolder.filename();
  if (std::rename(subfolder.c_str(), revoked.c_str()) == 0) return remove_top_down(revoked);
  if (errno == ENOENT) return require_held();
  // overlayfs cannot rename a folder of a lower layer, in which no process writes either.
  if (errno != EXDEV) with_context(subfolder.native(), [] { fail_with_errno("remove it"); });
  fs::remove_all(subfolder);
}

void Fence::require_held() const {
  if (path_exists(path_)) return;
  fail(Code::aborted, "{}: a later term has taken it over from term {}", subject_.native(),
       term_.number);
}

std::uint64_t Fence::last_term(const fs::path& folder, const std::string& subject) {
  std::uint64_t last = 0;
  for (const Claim& claim : claims_in(folder, subject)) last = std::max(last, claim.number);
  return last;
}

bool Fence::is_subfolder(const fs::path& name) {
  return parse_claim(name, "").has_value();
}

}  // namespace troupe
