// Holds 3 MiB from `load_weights` and 1 MiB from an inlined function. tests/test_lines.py knows its lines.
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long *, unsigned long);

static unsigned long address;

__attribute__((noinline)) int load_weights(void) {
    return cuMemAlloc_v2(&address, 3 << 20) != 0;
}

__attribute__((always_inline)) static inline int scratch(void) {
    return cuMemAlloc_v2(&address, 1 << 20) != 0;
}

int main(void) {
    void *context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    int failed = load_weights();
    return scratch() || failed;
}
