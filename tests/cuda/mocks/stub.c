// A toolkit's stub of the driver or of NVRTC, which is only there to be linked against.
#include <stdio.h>

enum { CUDA_ERROR_STUB_LIBRARY = 34 };

int cuInit(unsigned flags) { return CUDA_ERROR_STUB_LIBRARY; }
int cuDriverGetVersion(int* version) { return CUDA_ERROR_STUB_LIBRARY; }
int cuGetErrorString(int error, const char** text) { return CUDA_ERROR_STUB_LIBRARY; }

int nvrtcVersion(int* major, int* minor) {
  puts("\1the stub of NVRTC was called\1");
  fflush(stdout);
  return 1;
}
