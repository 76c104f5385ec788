// Times CUB's and moderngpu's segmented scans on the standard shapes; scan.sh builds and runs it.
// moderngpu has no device-wide one of its own, so this is the one that tmol builds from its parts.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <tmol/kinematics/compiled/kernel_segscan.cuh>

#define CHECK(call)                                                         \
  if (cudaError_t error = (call)) {                                         \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));     \
    std::exit(1);                                                           \
  }

struct alignas(16) Mat4 { float m[16]; };

struct Compose {
  __host__ __device__ Mat4 operator()(const Mat4& a, const Mat4& b) const {
    Mat4 c;
    for (int i = 0; i < 16; ++i) {
      const float* row = a.m + i / 4 * 4;
      const float* col = b.m + i % 4;
      c.m[i] = row[0] * col[0] + row[1] * col[4] + row[2] * col[8] + row[3] * col[12];
    }
    return c;
  }
};

struct Add {
  template <class T>
  __host__ __device__ T operator()(T a, T b) const { return a + b; }
};

struct SplitMix {
  uint64_t state;
  uint64_t next() {
    uint64_t z = (state += 0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  double unit() { return (next() >> 11) * 0x1p-53; }
};

void draw(SplitMix& rng, uint32_t& value) { value = rng.next(); }

void draw(SplitMix& rng, uint8_t& value) { value = rng.next(); }

void draw(SplitMix& rng, Mat4& value) {
  float phi = 6.2831853 * rng.unit(), theta = 1 + rng.unit() * 0.4, d = 1.5;
  float cp = cosf(phi), sp = sinf(phi), ct = cosf(theta), st = sinf(theta);
  value = {{ct, -st, 0, d * ct, cp * st, cp * ct, -sp, d * cp * st,
            sp * st, sp * ct, cp, d * sp * st, 0, 0, 0, 1}};
}

bool close(uint32_t a, uint32_t b) { return a == b; }

bool close(const Mat4& a, const Mat4& b) {
  for (int i = 0; i < 16; ++i)
    if (!(std::fabs(a.m[i] - b.m[i]) < 0.5f)) return false;
  return true;
}

// Offsets of segments that cover `count` items; the last segment is cut to fit.
std::vector<int> offsets_of(const std::string& shape, int count) {
  SplitMix rng{1};
  std::vector<int> offsets{0};
  while (offsets.back() < count) {
    int length = count;
    if (shape == "proteins") length = 10 * std::pow(500.0, rng.unit());
    if (shape == "tiny") length = 1 + rng.next() % 8;
    if (shape == "skewed") length = offsets.size() == 1 ? count / 2 : rng.next() % 33;
    offsets.push_back(offsets.back() + std::min(length, count - offsets.back()));
  }
  return offsets;
}

// Median microseconds of `run`, by device events.
float time_us(const std::function<void()>& run) {
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  run();
  std::vector<float> times;
  for (float total_ms = 0; times.size() < 3 || (times.size() < 51 && total_ms < 300);) {
    float ms;
    CHECK(cudaEventRecord(start));
    run();
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    times.push_back(ms * 1000);
    total_ms += ms;
  }
  CHECK(cudaGetLastError());
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

template <class T>
struct DeviceArray {
  T* data;
  explicit DeviceArray(size_t count) { CHECK(cudaMalloc(&data, (count + 1) * sizeof(T))); }
  explicit DeviceArray(const std::vector<T>& host) : DeviceArray(host.size()) {
    CHECK(cudaMemcpy(data, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  }
  ~DeviceArray() { cudaFree(data); }
};

// Sets each item's key to the number of its segment.
__global__ void make_keys(const int* offsets, int segments, int* keys) {
  int item = blockIdx.x * blockDim.x + threadIdx.x, low = 0, high = segments;
  if (item >= offsets[segments]) return;
  while (high - low > 1) {
    int middle = low + (high - low) / 2;
    (offsets[middle] <= item ? low : high) = middle;
  }
  keys[item] = low;
}

template <class T>
std::vector<T> values_of(int count) {
  SplitMix rng{2};
  std::vector<T> values(count);
  for (T& value : values) draw(rng, value);
  return values;
}

template <class Launch, class T, class Op>
void compare(const char* type, const std::string& shape, const std::vector<T>& values, Op op, T identity) {
  int count = values.size();
  std::vector<int> offsets = offsets_of(shape, count);
  int segments = offsets.size() - 1;

  int checked = std::min(count, 100000);
  std::vector<T> expected(checked), got(checked);
  for (int i = 0; i < checked; ++i)
    expected[i] = std::binary_search(offsets.begin(), offsets.end(), i) ? values[i] : op(expected[i - 1], values[i]);

  DeviceArray<T> in(values), out(count), carries(count / 32 + 1024);
  DeviceArray<int> d_offsets(offsets), d_keys(count), codes(count / 32 + 1024), splits(count / 32 + 1024);
  make_keys<<<count / 256 + 1, 256>>>(d_offsets.data, segments, d_keys.data);
  size_t scratch_bytes = 256 << 20;
  DeviceArray<char> scratch(scratch_bytes);
  mgpu::standard_context_t context;

  // A peer whose first 100,000 results are wrong is marked with '!'.
  auto report = [&](const std::function<void()>& run) {
    CHECK(cudaMemset(out.data, 0xff, count * sizeof(T)));
    float us = time_us(run);
    CHECK(cudaMemcpy(got.data(), out.data, checked * sizeof(T), cudaMemcpyDeviceToHost));
    bool right = std::equal(got.begin(), got.end(), expected.begin(), [](auto& a, auto& b) { return close(a, b); });
    std::printf(" %12.1f%c", us, right ? ' ' : '!');
  };
  std::printf("%-5s %-9s %10d %9d %12.1f ", type, shape.c_str(), count, segments, time_us([&] {
    CHECK(cudaMemcpyAsync(out.data, in.data, count * sizeof(T), cudaMemcpyDeviceToDevice));
  }));
  report([&] {
    CHECK(cub::DeviceSegmentedScan::InclusiveSegmentedScan(
        scratch.data, scratch_bytes, in.data, out.data, d_offsets.data, d_offsets.data + 1, segments, op));
  });
  report([&] {
    CHECK(cub::DeviceScan::InclusiveScanByKey(scratch.data, scratch_bytes, d_keys.data, in.data, out.data, op, count));
  });
  const T* source = in.data;
  auto load = [=] __device__(int index, int, int) { return source[index]; };
  report([&] {
    tmol::kinematics::kernel_segscan<Launch>(
        load, count, d_offsets.data, segments, out.data, carries.data, codes.data, splits.data, op, identity, context);
  });
  std::printf("\n");
  std::fflush(stdout);
}

int main() {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  std::printf("%s, CUB %d; median microseconds\n", device.name, CUB_VERSION);
  std::printf("%-5s %-9s %10s %9s %12s %14s %13s %13s\n", "type", "shape", "items", "segments", "copy",
              "cub-segmented", "cub-by-key", "tmol-mgpu");
  const Mat4 identity{{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1}};
  using MatLaunch = mgpu::launch_params_t<128, 2>;  // what tmol's forward kinematics uses
  using IntLaunch = mgpu::launch_params_t<128, 11>;
  auto in_every_shape = [](auto launch, const char* type, const auto& values, auto op, auto identity) {
    for (const char* shape : {"proteins", "tiny", "skewed", "single"})
      compare<decltype(launch)>(type, shape, values, op, identity);
  };
  compare<MatLaunch>("mat4", "proteins", values_of<Mat4>(100000), Compose{}, identity);
  in_every_shape(MatLaunch{}, "mat4", values_of<Mat4>(1 << 24), Compose{}, identity);
  in_every_shape(IntLaunch{}, "u32", values_of<uint32_t>(1 << 28), Add{}, 0u);
  in_every_shape(IntLaunch{}, "u8", values_of<uint8_t>(1 << 30), Add{}, uint8_t{0});
}
