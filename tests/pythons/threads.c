// Allocates from threads of its own, for borrowing.py.
#include <pthread.h>
#include <stdatomic.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long *, unsigned long), cuMemFree_v2(unsigned long);

static atomic_int turns, is_stopped;
static pthread_t churner;

static int allocate(unsigned long *address, unsigned long size) {
    void *context;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuMemAlloc_v2(address, size);
}

static void *keep(void *size) {
    unsigned long address;
    return (void *)(long)allocate(&address, (unsigned long)size);
}

static void *churn(void *unused) {
    for (unsigned long address; !is_stopped; turns++)
        if (!allocate(&address, 1)) cuMemFree_v2(address);
    return unused;
}

int allocate_in_thread(int size) {
    pthread_t thread;
    void *failed;
    return pthread_create(&thread, 0, keep, (void *)(long)size) || pthread_join(thread, &failed) || failed;
}

void start_churning(void) { pthread_create(&churner, 0, churn, 0); }
int churned(void) { return turns; }
void stop_churning(void) { is_stopped = 1; pthread_join(churner, 0); }
