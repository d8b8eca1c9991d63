#include "probe.h"

void probe_files(void) {}
