// Preloaded into the program, this kills it just before step number KILL_AT_STEP, counted over all
// threads. A step is a call that makes something durable, visible or gone.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_long steps;

static void step(void) {
    if (++steps == atol(getenv("KILL_AT_STEP"))) {
        kill(getpid(), SIGKILL);
        pause();
    }
}

#define STEP(name, parameters, ...) \
    int name parameters { \
        step(); \
        return ((int(*) parameters)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
    }

STEP(fsync, (int file), file)
STEP(fdatasync, (int file), file)
STEP(unlink, (const char *path), path)
STEP(rename, (const char *from, const char *to), from, to)
STEP(linkat, (int in, const char *from, int at, const char *to, int flags), in, from, at, to, flags)
