// The host's part in `brood trace`: it gives each device a log for the events of abi/events.h,
// puts a mark on either side of each host launch, and writes the log out before the device is gone.

#include "runtime/host/module/trace.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_LOG_MIB = 256, MAX_LOG_MIB = 1 << 17, EVENTS_PER_COPY = 1 << 16 };

// What one device has recorded since it was last reset.
typedef struct Log {
    struct Log *next;
    int ordinal;
    const BroodManifest *manifest;
    BroodEventLog *events; // on the device
    FILE *launches;        // the host's, as events; it writes to the two fields below
    char *launch_bytes;
    size_t launch_size;
} Log;

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static const char *folder;

static Log *logs;
static uint32_t launch_count;
static pid_t recording_process; // a child that it forks has no device

static FILE *names; // of all the kernels that are registered
static char *name_bytes;
static size_t name_size;
static uint32_t name_count;

bool trace_is_on(void) { return folder; }

uint32_t trace_add_name(const char *name) {
    fwrite(name, 1, strlen(name) + 1, names);
    return name_count++;
}

// ---- Writing a log out ----

static cudaError_t copy_events(const Log *log, uint64_t count, FILE *file) {
    const BroodEvent *events = (const BroodEvent *)(log->events + 1);
    BroodEvent *part = malloc(EVENTS_PER_COPY * sizeof *part);
    cudaError_t status = part ? cudaSuccess : cudaErrorMemoryAllocation;
    for (uint64_t done = 0; done < count && status == cudaSuccess; done += EVENTS_PER_COPY) {
        size_t size =
            (count - done < EVENTS_PER_COPY ? count - done : EVENTS_PER_COPY) * sizeof *part;
        status = cudaMemcpy(part, events + done, size, cudaMemcpyDeviceToHost);
        if (status == cudaSuccess) fwrite(part, 1, size, file);
    }
    free(part);
    return status;
}

static cudaError_t read_head(const Log *log, BroodEventLog *head) {
    TRY(cudaSetDevice(log->ordinal));
    TRY(cudaDeviceSynchronize());
    return cudaMemcpy(head, log->events, sizeof *head, cudaMemcpyDeviceToHost);
}

static void fill_file(const Log *log, FILE *file) {
    fseek(file, sizeof(BroodEventsHeader), SEEK_SET);
    // The device's events count the manifest's kernels, and the host's those that follow them.
    const BroodManifest *manifest = log->manifest;
    for (uint32_t i = 0; i < manifest->kernel_count; i++) {
        BroodName own = kernels_of(manifest)[i].name;
        const char *name = own ? named(manifest, own) : "";
        fwrite(name, 1, strlen(name) + 1, file);
    }
    fflush(names);
    fwrite(name_bytes, 1, name_size, file);
    BroodEventLog head = {0};
    BroodEventsHeader header = {.magic = BROOD_EVENTS_MAGIC,
                                .version = BROOD_EVENTS_VERSION,
                                .name_bytes = (uint32_t)((size_t)ftell(file) - sizeof header),
                                .has_native_graphs = manifest->has_native_graphs,
                                .error = read_head(log, &head)};
    if (head.count > head.capacity) header.lost = head.count - head.capacity;

    fwrite(log->launch_bytes, 1, log->launch_size, file);
    if (!header.error) header.error = copy_events(log, head.count - header.lost, file);
    fseek(file, 0, SEEK_SET);
    fwrite(&header, sizeof header, 1, file);
}

static void write_log(const Log *log) {
    char *path = NULL;
    int descriptor = asprintf(&path, "%s/events-XXXXXX", folder) < 0 ? -1 : mkstemp(path);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (file) fill_file(log, file);
    if (!file || (ferror(file) | fclose(file)))
        fprintf(stderr, "brood: cannot write the trace in %s: %s\n", folder, strerror(errno));
    free(path);
}

// Of one device, or of all if `ordinal` is negative.
void trace_close_device(int ordinal) {
    if (pthread_mutex_lock(&lock)) return; // a signal's handler has interrupted the holder
    for (Log **link = &logs, *log; (log = *link);) {
        if (ordinal >= 0 && log->ordinal != ordinal) {
            link = &log->next;
            continue;
        }
        *link = log->next;
        fclose(log->launches);
        write_log(log);
        free(log->launch_bytes);
        free(log);
    }
    pthread_mutex_unlock(&lock);
}

static void close_all_logs(void) {
    if (getpid() == recording_process) trace_close_device(-1);
}

// ---- Launches ----

static cudaError_t allocate_log(Context *context, BroodEventLog **events) {
    size_t mib = DEFAULT_LOG_MIB;
    TRY(number_from_environment("BROOD_TRACE_MIB", 1, MAX_LOG_MIB, &mib));
    BroodEventLog head = {.capacity = (mib << 20) / sizeof(BroodEvent)};
    TRY(allocate(context, (char **)events, sizeof head + (mib << 20), sizeof head));
    TRY(upload(context, *events, &head, sizeof head));
    return cudaStreamSynchronize(context->setup_stream);
}

static cudaError_t find_log(Context *context, Log **found) {
    for (*found = logs; *found; *found = (*found)->next)
        if ((*found)->ordinal == context->device) return cudaSuccess;
    BroodEventLog *events = NULL;
    TRY(allocate_log(context, &events));
    Log *log = *found = malloc(sizeof *log);
    if (!log) abort();
    *log = (Log){
        .next = logs, .ordinal = context->device, .manifest = context->manifest, .events = events};
    if (!(log->launches = open_memstream(&log->launch_bytes, &log->launch_size))) abort();
    logs = log;
    // Registered after the handler with which CUDA shuts down, so that it runs before that.
    if (!recording_process) atexit(close_all_logs);
    recording_process = getpid();
    return cudaSuccess;
}

static cudaError_t put_mark(const Context *context, const Launch *launch, BroodEventKind kind) {
    return launch_marker(context->manifest, (BroodSettings){.tracing = launch->tracing}, kind,
                         launch->config.stream);
}

cudaError_t trace_begin_launch(Context *context, Launch *launch) {
    TRY(open_context(context));
    if (!context->manifest->marker) return cudaSuccess;
    // CUDA loads a kernel at its first use, which must not count as its time.
    TRY(cudaFuncGetAttributes(&(struct cudaFuncAttributes){0}, launch->known->stub));
    pthread_mutex_lock(&lock);
    Log *log = NULL;
    cudaError_t status = find_log(context, &log);
    if (log) launch->tracing = (BroodTracing){log->events, BROOD_HOST_GRID | ++launch_count};
    pthread_mutex_unlock(&lock);
    TRY(status);
    return put_mark(context, launch, BROOD_EVENT_BEFORE);
}

// A launch that failed gets no description, and the reader passes over its marks.
cudaError_t trace_end_launch(Context *context, const Launch *launch) {
    dim3 grid = launch->config.gridDim, block = launch->config.blockDim;
    BroodEvent event = {.kind = BROOD_EVENT_HOST_LAUNCH,
                        .record = launch->tracing.host_grid,
                        .kernel = context->manifest->kernel_count + launch->known->trace_name,
                        .grid_x = grid.x,
                        .grid_yz = grid.y | grid.z << 16,
                        .block = BROOD_PACK_BLOCK(block.x, block.y, block.z),
                        .shared_bytes = (uint32_t)launch->config.dynamicSmemBytes};
    pthread_mutex_lock(&lock);
    for (const Log *log = logs; log; log = log->next)
        if (log->events == launch->tracing.log) fwrite(&event, sizeof event, 1, log->launches);
    pthread_mutex_unlock(&lock);
    return put_mark(context, launch, BROOD_EVENT_AFTER);
}

void trace_attach(const BroodManifest *manifest) {
    const char *wanted = getenv(BROOD_EVENTS_FOLDER);
    if (!manifest->traces || !wanted || !*wanted) return;
    if (!(folder = strdup(wanted)) || !(names = open_memstream(&name_bytes, &name_size))) abort();
}
