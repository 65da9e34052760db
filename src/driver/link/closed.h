// Whether a device link has all the device code that its program can ever run, and the host runtime
// sees every change of a limit.
#pragma once

#include "driver/link/inputs.h"

// False where that cannot be told, as when another command makes the executable.
bool is_closed_program(Build *build, const Steps *device_link, const Inputs *inputs);
