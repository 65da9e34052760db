// One observer serves the whole process, through any resets of the device.
#include "sim/cudart/observe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "sim/cudart/settings.h"
#include "sim/stale/stale.h"
#include "sim/tracer/tracer.h"

static Check *_Atomic checker;
static atomic_bool has_chosen; // whether to have a checker
static Tracer *tracer;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// A call may fail before any has started the device.
Check *observe_checker(void) {
    if (has_chosen) return checker;
    runtime_lock();
    const char *folder = has_chosen ? NULL : setting(SETTING_CHECK);
    Error error;
    if (folder) checker = check_create(folder, &error);
    if (folder && !checker) give_up("%s", error.message);
    has_chosen = true;
    runtime_unlock();
    return checker;
}

// A forked process gets a journal of its own.
static void choose_again(void) {
    checker = NULL;
    has_chosen = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    INVARIANT(!pthread_atfork(NULL, NULL, choose_again));
}

void observe_forget(void) { tracer = NULL; }

static const VmObserver *begin_trace(const char *folder) {
    Error error;
    if (!tracer) tracer = tracer_create(folder, &error);
    if (!tracer) give_up("%s", error.message);
    return tracer_observer(tracer);
}

__attribute__((destructor)) static void end_trace(void) {
    Error error;
    if (tracer && !tracer_finish(tracer, &error)) give_up("%s", error.message);
}

__attribute__((destructor)) static void end_check(void) {
    if (checker) check_finish(checker);
}

const VmObserver *observe_begin(void) {
    if (observe_checker()) return check_observe(checker);
    if (setting(SETTING_STALE)) return stale_observer();
    return setting(SETTING_TRACE) ? begin_trace(setting(SETTING_TRACE)) : NULL;
}
