// Runs a grid on one CPU thread: a fiber per CUDA thread, with blocks and threads in seeded order.
#define SCHEDULER
#include <setjmp.h>
#include <ucontext.h>

#include "device.h"

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {
constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 16;
enum State { READY, AT_WARP, AT_BLOCK, DONE };
struct Fiber {
  bool started;
  State state;
  int line, n_exchanges;
  unsigned long long published[2];  // a fast lane may publish again before a slow one has read
  jmp_buf resume;
  alignas(16) char stack[STACK_BYTES];
} fibers[MAX_THREADS];

jmp_buf scheduler;
void (*body)(void**);
void** arguments;
const char* error;
unsigned long long seed;

unsigned draw(unsigned bound) {
  seed = seed * 6364136223846793005ull + 1442695040888963407ull;
  return (seed >> 33) % bound;
}

void shuffle(int* order, int size) {
  for (int i = 0; i < size; i++) {
    order[i] = i;
    std::swap(order[i], order[draw(i + 1)]);
  }
}

void pause(State state, int line) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state, fiber.line = line;
  if (!_setjmp(fiber.resume)) _longjmp(scheduler, 1);
}

void live() {
  for (;;) {
    body(arguments);
    pause(DONE, 0);
  }
}

// `swapcontext` makes a system call, so a context only starts a fiber and `_longjmp` resumes it.
__attribute__((noinline)) void resume(int thread) {
  threadIdx = {unsigned(thread), 0, 0};
  if (_setjmp(scheduler)) return;
  Fiber& fiber = fibers[threadIdx.x];
  if (fiber.started) _longjmp(fiber.resume, 1);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, STACK_BYTES};
  makecontext(&context, live, 0);
  fiber.started = true;
  setcontext(&context);
}

// If all these threads wait in `state` at one line, let them go on.
bool release(Fiber* first, int size, State state) {
  for (int i = 0; i < size; i++)
    if (first[i].state != state || first[i].line != first->line) return false;
  for (int i = 0; i < size; i++) first[i].state = READY;
  return true;
}

// Each warp runs as far as it can alone, which exposes a missing barrier.
void run_block() {
  int n_threads = blockDim.x, warps[MAX_THREADS / 32], lanes[32];
  for (int i = 0; i < n_threads; i++) fibers[i].state = READY, fibers[i].n_exchanges = 0;
  do {
    shuffle(warps, n_threads / 32);
    for (int w = 0; w < n_threads / 32; w++) {
      shuffle(lanes, 32);
      do
        for (int i = 0; i < 32 && !error; i++) resume(32 * warps[w] + lanes[i]);
      while (!error && release(fibers + 32 * warps[w], 32, AT_WARP));
    }
  } while (!error && release(fibers, n_threads, AT_BLOCK));
  for (int i = 0; i < n_threads && !error; i++)
    if (fibers[i].state != DONE) error = "not every thread reached a shuffle or barrier";
}
}  // namespace

void fault(const char* message) {
  error = message;
  _longjmp(scheduler, 1);
}

void wait_for_block(int line) { pause(AT_BLOCK, line); }

unsigned long long exchange(unsigned long long bits, int source, int line) {
  int turn = fibers[threadIdx.x].n_exchanges++ % 2;
  fibers[threadIdx.x].published[turn] = bits;
  pause(AT_WARP, line);
  return fibers[threadIdx.x / 32 * 32 + source].published[turn];
}

// Returns what went wrong, or null.
extern "C" const char* run_grid(void (*kernel)(void**), void (*spoil_shared_memory)(), void** args,
                                unsigned n_x, unsigned n_y, unsigned n_threads, unsigned order) {
  if (!n_x || !n_y || n_y > 65535 || !n_threads || n_threads > MAX_THREADS || n_threads % 32)
    return "the launch has an invalid shape";
  body = kernel, arguments = args, seed = order, error = nullptr;
  gridDim = {n_x, n_y, 1}, blockDim = {n_threads, 1, 1};
  int* blocks = new int[n_x * n_y];
  shuffle(blocks, n_x * n_y);
  for (unsigned i = 0; i < n_x * n_y && !error; i++) {
    blockIdx = {blocks[i] % n_x, blocks[i] / n_x, 0};
    spoil_shared_memory();
    run_block();
  }
  delete[] blocks;
  if (error)
    for (Fiber& fiber : fibers) fiber.started = false;
  return error;
}
