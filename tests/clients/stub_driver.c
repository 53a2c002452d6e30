// A driver that calls nothing. A sanitiser cannot see inside the simulator, and reports mistakes there.
static unsigned long last_address;
int cuInit(unsigned flags) { return 0; }
int cuDevicePrimaryCtxRetain(long *context, int device) { return *context = 256, 0; }
int cuCtxSetCurrent(long context) { return 0; }
int cuCtxGetCurrent(long *context) { return *context = 256, 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuDeviceGetUuid_v2(long *uuid, int device) { return uuid[0] = UUID_LOW, uuid[1] = UUID_HIGH, 0; }
int cuMemFree_v2(unsigned long address) { return 0; }
int cuMemAlloc_v2(unsigned long *address, unsigned long bytes) {
    *address = __atomic_add_fetch(&last_address, bytes, __ATOMIC_RELAXED);
    return 0;
}
