#pragma once

#include "messages/protocols/job_messages.hpp"

/// A training step whose variables tell all that has happened to them:
/// - `counts` says how often each row has been applied, and `order` is a hash of when.
/// - `lineage` is a hash of the salts of those rows. Rows get a new salt whenever they are read, so
///   it tells two attempts at a step apart, as rounding does in a real model.
/// - `factor` is the base of both hashes. No step writes it.
/// - `ballast`, if there is any, is large enough that replaying a step is cheaper than sending it.
///
/// A step's outputs are the lineage `before` and `after` it. An evaluation's is `counts`, with the
/// evaluated rows added.
namespace troupe::test::ledger {

inline constexpr std::int64_t max_steps = 48;
inline constexpr std::int64_t batch_rows = 5;

const job::Load& load(bool has_ballast);
TensorsByName first_variables(bool has_ballast);
TensorsByName rows(std::int64_t step, std::int64_t first, std::int64_t count, std::int64_t salt);

/// Whether it has each row of the steps up to `step` once, and no other.
bool counts_steps(const Tensor& counts, std::int64_t step);
/// Whether the variables are what the steps up to `step` make of the first, in their order.
bool is_state_after(const TensorsByName& variables, std::int64_t step);

}  // namespace troupe::test::ledger
