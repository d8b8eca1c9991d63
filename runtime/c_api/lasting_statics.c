// Programs call this library from their static destructors and exit handlers, and exit while its
// threads still run ops. So its static objects are never destroyed: the linker sends the
// registration of their destructors here. The library is never unloaded, so nothing leaks.
#include <stddef.h>

// NOLINTBEGIN: the linker chooses these names
int __real___cxa_atexit(void (*handler)(void*), void* object, void* library);

/// A handler without an object comes from `atexit`, and is kept.
__attribute__((visibility("hidden"))) int __wrap___cxa_atexit(void (*handler)(void*), void* object,
                                                              void* library) {
  return object == NULL ? __real___cxa_atexit(handler, object, library) : 0;
}
// NOLINTEND
