// Preloaded into the gateway, it makes this kernel answer as an older one would, or as a container's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/syscall.h>

static long refuse(int error) {
    errno = error;
    return -1;
}

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    const char *abi = getenv("OLDER_LANDLOCK");
    if (number == SYS_landlock_create_ruleset && c == 1 && abi) {
        long own = real(number, a, b, c);
        return atoi(abi) == 0 ? refuse(ENOSYS) : atoi(abi) < own ? atoi(abi) : own;
    }
    if (number == SYS_seccomp && getenv("OLDER_NO_LISTENER") && (b & SECCOMP_FILTER_FLAG_NEW_LISTENER))
        return refuse(EBUSY);
    // SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV came with Landlock's second version.
    if (number == SYS_seccomp && abi && atoi(abi) == 1 && (b & 1 << 5))
        return refuse(EINVAL);
    return real(number, a, b, c, d, e, f);
}

// No namespaces.
int unshare(int flags) {
    return refuse(EPERM);
}
