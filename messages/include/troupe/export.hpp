#pragma once

/// Marks what the shared library exports. Everything else is hidden.
#define TROUPE_API __attribute__((visibility("default")))
