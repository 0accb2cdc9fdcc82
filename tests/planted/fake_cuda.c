/* A fake CUDA driver that runs no code, for testing the launcher. FAKE_FAULT is "overrun", "sticky" or empty. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int error; /* Once set it stays, as on a real device. */
static int fault(const char *name) { return getenv("FAKE_FAULT") && !strcmp(getenv("FAKE_FAULT"), name); }

int cuInit(unsigned flags) { return 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 8 : 0; return 0; }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; return 0; }
int cuModuleLoadData(void **module, const void *image) { return memcmp(image, "\177ELF", 4) ? 200 : error; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return error; }
int cuModuleUnload(void *module) { return error; }
int cuFuncSetAttribute(void *function, int attribute, int value) { return error; }
int cuMemAlloc_v2(void **pointer, size_t size) { *pointer = malloc(size); return error; }
int cuMemFree_v2(void *pointer) { free(pointer); return error; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return error; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return error; }
int cuCtxSynchronize(void) { return error; }

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **parameters, void **extra) {
  if (fault("overrun")) (*(char **)parameters[1])[-1] = 0;
  if (fault("sticky") && *(int32_t *)parameters[2] == 13) error = 700;
  return 0;
}
