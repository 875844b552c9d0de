#include <pthread.h>

#include <cstdio>

#include "driver.hpp"

namespace {

struct Run {
  int argc;
  char** argv;
  int status = tilec::cli::kInternalError;
};

void* run(void* context) {
  Run& command = *static_cast<Run*>(context);
  try {
    const auto parsed = tilec::cli::parse_options(command.argc, command.argv);
    const auto* options = std::get_if<tilec::cli::Options>(&parsed);
    command.status = options != nullptr ? tilec::cli::run(*options) : std::get<int>(parsed);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilec: internal error: %s\nThis is a bug in tilec, not in your kernel.\n",
                 error.what());
  }
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  // Inlining recurses as deeply as the Python does, so the work gets a larger stack than main's.
  constexpr size_t kStackBytes = size_t{512} << 20U;
  Run command{argc, argv};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t worker{};
  if (pthread_create(&worker, &attributes, run, &command) != 0) {
    std::fputs("tilec: cannot start a thread\n", stderr);
    return tilec::cli::kInternalError;
  }
  pthread_join(worker, nullptr);
  return command.status;
}
