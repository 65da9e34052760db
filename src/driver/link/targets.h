// Which PTX of each unit serves each architecture of a device link.
#pragma once

#include "driver/link/image.h"

// Whether PTX for a virtual architecture ("80", "90a", "100f") assembles for a real one.
bool architecture_accepts(const char *real, const char *virtual_architecture);

// Makes a target for each nvlink step, oldest first. As in nvlink, a unit with no PTX for it is
// left out. Where nvlink would link nothing, the target rises to meet all units, as the driver's
// own linker would, or else is dropped. Targets older than `oldest` rise to that.
Targets targets_choose(Arena *arena, const Steps *steps, const Inputs *inputs, const char *oldest);
// On a GPU that the link does not name, the driver links what the objects hold for that GPU. This
// appends a target for each such program that `targets` lack, and none older than `oldest`.
void targets_add_implied(Arena *arena, const Inputs *inputs, const char *oldest, Targets *targets);
bool targets_lacks_unit(const Target *target, const Unit *unit);
bool targets_have_same_units(const Target *one, const Target *other);

// Whether nvcc gives this option to ptxas, and never to the driver's compiler.
bool targets_is_for_ptxas_alone(const char *option);
// The -maxrregcount that holds for the lowered program, or 0.
uint32_t targets_register_limit(const Target *target);
// The options with which the lowered program is assembled. `model` is a unit that launches.
Strings targets_ptxas_options(Arena *arena, const Target *target, const ContainerEntry *model);
