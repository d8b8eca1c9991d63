#pragma once

#include "tests/devices/cuda/emulator/cub.hpp"
