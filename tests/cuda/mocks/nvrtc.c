// NVRTC 12.8, whose compiled code is the text of its first option.
#include <stdio.h>
#include <string.h>

static const int ARCHITECTURES[] = {75, 80, 86, 87, 89, 90, 100, 101, 120};
static char code[64];

int nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = 8, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = sizeof ARCHITECTURES / sizeof(int), 0; }
int nvrtcGetSupportedArchs(int* list) { return memcpy(list, ARCHITECTURES, sizeof ARCHITECTURES), 0; }
int nvrtcCreateProgram(void** program, char* source, char* name, int count, char** texts, char** names) { return 0; }
int nvrtcDestroyProgram(void** program) { return 0; }
int nvrtcCompileProgram(void* program, int count, char** options) { return snprintf(code, sizeof code, "%s", *options), 0; }
int nvrtcGetCUBINSize(void* program, size_t* size) { return *size = sizeof code, 0; }
int nvrtcGetCUBIN(void* program, char* cubin) { return memcpy(cubin, code, sizeof code), 0; }
