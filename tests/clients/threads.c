// Holds 1 GiB while threads allocate and free, and exits 7. With an argument, it first makes the mistake of that name.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long *, unsigned long), cuMemFree_v2(unsigned long);

static void *context;
static volatile int unguarded;

static void *allocate(void *races) {
    unsigned long addresses[50] = {0};
    if (races) unguarded++;
    if (cuCtxSetCurrent(context)) abort();
    for (int at = 0; at < 50; at++)
        if (cuMemAlloc_v2(&addresses[at], 1000 + at)) abort();
    for (int at = 0; at < 50; at++)
        if (cuMemFree_v2(addresses[at])) abort();
    return 0;
}

int main(int count, char **arguments) {
    const char *mistake = count > 1 ? arguments[1] : "";
    unsigned long address = 0;
    pthread_t threads[4];
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    for (int at = 0; at < 4; at++) pthread_create(&threads[at], 0, allocate, strcmp(mistake, "race") ? 0 : threads);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], 0);
    int (*found)(unsigned long *, unsigned long) = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    if (found(&address, 1 << 30)) return 2;
    if (!strcmp(mistake, "overflow")) ((volatile char *)malloc(1))[count] = 0;
    if (!strcmp(mistake, "race")) _exit(0);
    return 7;
}
