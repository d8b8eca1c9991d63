#include "probe.h"

void probe_functions(void) {}
