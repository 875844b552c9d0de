#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "driver.hpp"
#include "support/limits.hpp"

namespace {

constexpr std::string_view kApology = "This is a bug in tilec, not in your kernel.\n";

struct Run {
  int argc;
  char** argv;
  sigset_t signals = {};  ///< that were blocked at the start
  int status = tilec::cli::kInternalError;
};

void report_crash(int /*signal*/) {
  for (const std::string_view text : {std::string_view("tilec: internal error: crash\n"), kApology})
    std::ignore = write(STDERR_FILENO, text.data(), text.size());
  _exit(tilec::cli::kInternalError);
}

/// Makes input that slips past the other limits fail to allocate, before the machine suffers.
void limit_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, tilec::limits::kMemoryBytes);
  setrlimit(RLIMIT_DATA, &limit);
}

void* run(void* context) {
  Run& command = *static_cast<Run*>(context);
  pthread_sigmask(SIG_SETMASK, &command.signals, nullptr);
  try {
    const auto parsed = tilec::cli::parse_options(command.argc, command.argv);
    const auto* options = std::get_if<tilec::cli::Options>(&parsed);
    command.status = options != nullptr ? tilec::cli::run(*options) : std::get<int>(parsed);
  } catch (const std::exception& error) {
    std::fputs(tilec::cat("tilec: internal error: ", error.what(), '\n', kApology).c_str(), stderr);
  }
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) std::signal(signal, report_crash);
  limit_memory();

  // Inlining recurses as deeply as the Python does, so the work gets a larger stack than main's.
  // It takes all signals too, so that it can hold them back while it writes.
  constexpr size_t kStackBytes = size_t{512} << 20U;
  Run command{argc, argv};
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &command.signals);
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
