#include "shell/language/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

/// Beyond this, the oldest finished jobs are forgotten. The executor bounds the pending ones.
constexpr std::size_t max_jobs = 1000;

bool is_ready(const Work& work) {
  if (const auto* handle = std::get_if<TensorHandle>(&work)) return handle->is_ready();
  const auto* call = std::get_if<Pending>(&work);
  return call == nullptr || call->is_ready();
}

Status outcome_of(const Work& work) {
  try {
    if (const auto* handle = std::get_if<TensorHandle>(&work)) handle->dtype();
    if (const auto* call = std::get_if<Pending>(&work)) call->get();
    return {};
  } catch (const Error& error) {
    return error.status();
  }
}

}  // namespace

void await(const Work& work, const std::stop_token& stop) {
  if (const auto* handle = std::get_if<TensorHandle>(&work)) {
    // The op keeps its own deadline.
    handle->wait({.timeout = Timeout::max(), .stop = stop});
  }
  if (const auto* call = std::get_if<Pending>(&work)) call->wait(stop);
}

int Jobs::add(std::string_view statement, Work work, std::stop_source stop) {
  jobs_.push_back({++last_number_, abridged(statement), std::move(work), std::move(stop)});
  update();
  while (jobs_.size() > max_jobs && jobs_.front().outcome) jobs_.pop_front();
  return last_number_;
}

std::vector<int> Jobs::pending() {
  update();
  std::vector<int> numbers;
  for (const Job& job : jobs_) {
    if (!job.outcome) numbers.push_back(job.number);
  }
  return numbers;
}

std::vector<Words> Jobs::rows() {
  update();
  std::vector<Words> all;
  bool is_first_pending = true;
  for (const auto& [number, statement, work, stop, outcome] : jobs_) {
    std::string state = "done";
    if (!outcome) {
      state = std::exchange(is_first_pending, false) ? "running" : "queued";
      if (stop.stop_requested()) state = "cancelling";
    } else if (!outcome->ok()) {
      state = stop.stop_requested() ? "cancelled" : "failed";
    }
    all.push_back({std::to_string(number), state, statement,
                   state == "failed" ? Error(*outcome).what() : ""});
  }
  return all;
}

void Jobs::cancel(int number) {
  update();
  if (number < 1 || number > last_number_) {
    throw Error(Code::not_found, fmt::format("there is no job {}", number));
  }
  const auto job = std::ranges::find(jobs_, number, &Job::number);
  if (job == jobs_.end() || job->outcome) {
    throw Error(Code::failed_precondition, fmt::format("job {} has ended already", number));
  }
  job->stop.request_stop();
}

void Jobs::cancel_all() {
  update();
  // In reverse, so that no job starts in the place of one that was cancelled.
  for (auto job = jobs_.rbegin(); job != jobs_.rend(); ++job) {
    if (!job->outcome) job->stop.request_stop();
  }
}

void Jobs::await_cancelled(const std::stop_token& stop) {
  for (const Job& job : jobs_) {
    if (job.stop.stop_requested()) shell::await(job.work, stop);
  }
}

void Jobs::await(int number, const std::stop_token& stop) {
  const auto job = std::ranges::find(jobs_, number, &Job::number);
  if (job != jobs_.end()) shell::await(job->work, stop);
}

bool Jobs::has_only_cancellations() {
  return pending().empty() && has_cancellation_ && !first_failure_;
}

std::optional<Status> Jobs::take_first_failure() {
  update();
  std::erase_if(jobs_, [](const Job& job) { return job.outcome.has_value(); });
  forget_cancellations();
  return std::exchange(first_failure_, {});
}

void Jobs::update() {
  for (Job& job : jobs_) {
    if (job.outcome || !is_ready(job.work)) continue;
    job.outcome = outcome_of(std::exchange(job.work, {}));
    if (job.outcome->ok()) continue;
    if (job.stop.stop_requested()) {
      has_cancellation_ = true;
    } else if (!first_failure_) {
      first_failure_ = {job.outcome->code, fmt::format("job {}, {}: {}", job.number, job.statement,
                                                       job.outcome->message)};
    }
  }
}

}  // namespace troupe::cli::shell
