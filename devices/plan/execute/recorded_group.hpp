#pragma once

namespace troupe {

/// A plan skips the collectives of a group of one, unless the group has this key. So a step whose
/// results must be recorded takes it.
inline constexpr int recorded_group_key = 0x7265636f;

}  // namespace troupe
