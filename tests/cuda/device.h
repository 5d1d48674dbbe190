// What a transpiled kernel sees of CUDA when it runs on the CPU. scheduler.cpp runs the threads.
#pragma once
#include <math.h>
#include <stddef.h>

#include <tuple>

struct Index { unsigned x, y, z; };
extern Index threadIdx, blockIdx, blockDim, gridDim;

[[noreturn]] void fault(const char* message);
void wait_for_block(int line);
// Publishes `bits`, waits until the whole warp is at this line, and returns that of lane `source`.
unsigned long long exchange(unsigned long long bits, int source, int line);

#ifndef SCHEDULER
#define __global__
#define __device__ static
#define __shared__ static __attribute__((section("block_memory")))
#define CUDART_INF __builtin_inf()
#define __syncthreads() wait_for_block(__LINE__)
#define __syncwarp() exchange(0, 0, __LINE__)
#define LANE int(threadIdx.x % 32)
#define __shfl_sync(mask, v, lane, width) shuffle(mask, v, (lane) % 32, width, __LINE__)
#define __shfl_up_sync(mask, v, by, width) shuffle(mask, v, LANE - int(by), width, __LINE__)
#define __shfl_down_sync(mask, v, by, width) shuffle(mask, v, LANE + int(by), width, __LINE__)
#define __shfl_xor_sync(mask, v, bits, width) shuffle(mask, v, LANE ^ (bits), width, __LINE__)
namespace STD = std;
extern char __start_block_memory[] __attribute__((weak, visibility("hidden")));
extern char __stop_block_memory[] __attribute__((weak, visibility("hidden")));

template <class T> T shuffle(unsigned mask, T value, int source, int width, int line) {
  if (mask != ~0u || width != 32) fault("only shuffles of a whole warp are emulated");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = exchange(bits, source < 0 || source > 31 ? LANE : source, line);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

template <class A, class B> auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) { return a < b ? b : a; }
template <class T> T _floor_divide(T a, T b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0; }

// Threads change only at a barrier or a shuffle, so a plain update is atomic.
template <class T> T update(T* at, T value) { T old = *at; *at = value; return old; }
template <class T, class V> T atomicAdd(T* at, V value) { return update(at, T(*at + value)); }
template <class T, class V> T atomicMax(T* at, V value) { return update(at, max(*at, T(value))); }
template <class T, class V> T atomicMin(T* at, V value) { return update(at, min(*at, T(value))); }
template <class T, class V> T atomicOr(T* at, V value) { return update(at, T(*at | value)); }

template <class T> struct Span {
  T* data;
  ptrdiff_t size;
  T& operator[](ptrdiff_t index) const {
    if (index < 0 || index >= size) fault("an index into shared memory is out of bounds");
    return data[index];
  }
};

// CuPy compiles with -ftz: a subnormal float32 in memory reads as zero.
struct Flushed {
  float stored;
  operator float() const { return fpclassify(stored) == FP_SUBNORMAL ? stored * 0 : stored; }
  void operator=(float value) { stored = value; }
};

template <class T, int N, bool contiguous, bool small> struct CArray {
  using Cell = std::conditional_t<std::is_same_v<T, float>, Flushed, T>;
  char* data;
  ptrdiff_t size_, shape_[N], strides[N];

  ptrdiff_t size() const { return size_; }
  const ptrdiff_t* shape() const { return shape_; }
  auto get_shape() const {
    if constexpr (N == 1) return std::make_tuple(shape_[0]);
    else if constexpr (N == 2) return std::make_pair(shape_[0], shape_[1]);
    else return std::make_tuple(shape_[0], shape_[1], shape_[2]);
  }
  ptrdiff_t along(int axis, ptrdiff_t index) const {
    if (index < 0 || index >= shape_[axis]) fault("an index is out of bounds");
    return index * strides[axis];
  }
  Cell& operator[](ptrdiff_t index) const { return *(Cell*)(data + along(0, index)); }
  template <class Indices> Cell& _indexing(const Indices& index) const {
    char* at = data + along(0, std::get<0>(index)) + along(1, std::get<1>(index));
    if constexpr (N == 3) at += along(2, std::get<2>(index));
    return *(Cell*)at;
  }
};
#endif
