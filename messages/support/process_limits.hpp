#pragma once

// CAF ends the process when the system denies it a thread or a descriptor, and Asio loses the
// cause. So their callers first check that the limits allow more.
namespace troupe {

bool can_open_descriptors(int count);

/// The `require_` functions throw ResourceExhausted unless the process could have `count` more.
void require_descriptors(int count);
void require_threads(int count);

}  // namespace troupe
