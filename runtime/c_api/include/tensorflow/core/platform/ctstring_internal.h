// Some programs, such as tfjs-node, include the string functions under this name.
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include "tensorflow/core/platform/ctstring.h"

#endif
