// The driver is opened at run time, because brood must start on machines that have none.
#include "cli/gpu.h"

#include <cuda.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/vec.h"
#include "cache/cache.h"

#define DRIVER_FUNCTION(driver, name) ((__typeof__(name) *)dlsym(driver, #name))

int gpu_architecture(Error *absence) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver) return fail(absence, "NVIDIA's driver is not installed");
    CUdevice device = 0;
    CUresult result = DRIVER_FUNCTION(driver, cuInit)(0);
    if (!result) result = DRIVER_FUNCTION(driver, cuDeviceGet)(&device, 0);
    if (result == CUDA_ERROR_NO_DEVICE) return fail(absence, "NVIDIA's driver sees no GPU");
    if (result) return fail(absence, "NVIDIA's driver does not start: error %d", (int)result);
    int major = 0, minor = 0;
    __typeof__(cuDeviceGetAttribute) *get = DRIVER_FUNCTION(driver, cuDeviceGetAttribute);
    get(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    get(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return major * 10 + minor;
}

// What decides which GPUs the driver finds, until the machine is next started.
static const char *circumstances(Arena *arena) {
    Text text = {.arena = arena};
    file_read("/proc/sys/kernel/random/boot_id", &text, &(Error){0});
    glob_t devices = {0};
    glob("/dev/nvidia*", 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) text_format(&text, "%s\n", devices.gl_pathv[i]);
    globfree(&devices);
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i])) text_format(&text, "%s=%s\n", variables[i], getenv(variables[i]));
    return text_string(&text);
}

int gpu_seen_before(Arena *arena, Error *absence) {
    const char *folder = cache_folder(arena, "gpu"), *now = circumstances(arena);
    if (!folder) return gpu_architecture(absence);
    const char *path = arena_format(arena, "%sseen", folder);
    Text seen = {.arena = arena};
    if (file_read(path, &seen, &(Error){0})) {
        char *then;
        long sm = strtol(text_string(&seen), &then, 10);
        if (sm > 0 && *then && !strcmp(then + 1, now)) return (int)sm;
    }
    int sm = gpu_architecture(absence);
    const char *note = arena_format(arena, "%d\n%s", sm, now);
    if (sm && folder_make(arena, folder)) file_write(path, note, strlen(note), &(Error){0});
    return sm;
}
