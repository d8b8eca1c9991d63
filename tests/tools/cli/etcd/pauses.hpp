#pragma once

namespace troupe::cli {

/// Has the program wait for a line of input before its `count`th next call that creates, renames,
/// removes, syncs or looks for a file. With 0, it never does.
void pause_before_file_call(int count);

}  // namespace troupe::cli
