// A driver with one card of compute capability MAJOR.MINOR. Its modules are the text that nvrtc.c makes.
#include <stdio.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 12090, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* card, int ordinal) { return *card = ordinal, 0; }
int cuDeviceGetName(char* name, int length, int card) { return strcpy(name, "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int card) { return *bytes = 1 << 30, 0; }
int cuDevicePrimaryCtxRetain(void** context, int card) { return *context = NULL, 0; }
int cuCtxGetCurrent(void** context) { return *context = NULL, 0; }

int cuDeviceGetAttribute(int* value, int attribute, int card) {
  *value = attribute == 75 ? MAJOR : attribute == 76 ? MINOR : 1024;
  return 0;
}

// Reports to the test what it was given to load.
int cuModuleLoadData(void** module, const char* image) {
  printf("\1loaded %s\1\n", image);
  return fflush(stdout);
}
