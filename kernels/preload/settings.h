// What `ridgepoint exec` asks of this library, through the environment.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace preload {

// A value that is never destroyed: programs multiply in their exit handlers, and in threads that outlive main.
template <class T>
T& lasting() {
  static T* const value = new T;
  return *value;
}

inline std::string variable(const char* name) {
  const char* const value = getenv(name);
  return value ? value : "";
}

struct Settings {
  const std::string kernels = variable("RIDGEPOINT_EXEC_KERNELS");  // the library with auto's launcher, if any
  const std::string tallies = variable("RIDGEPOINT_EXEC_TALLIES");  // the folder where processes leave their counts
  const bool observe = variable("RIDGEPOINT_EXEC_OBSERVE") == "1";
  const bool force = variable("RIDGEPOINT_EXEC_FORCE") == "1";
  const bool check = variable("RIDGEPOINT_EXEC_CHECK") == "1";
  const bool quiet = variable("RIDGEPOINT_EXEC_QUIET") == "1";
  const std::string cap = variable("RIDGEPOINT_EXEC_MAX_WORKSPACE");
  const uint64_t max_workspace = cap.empty() ? UINT64_MAX : strtoull(cap.c_str(), nullptr, 10);
  const std::string tf32_override = variable("NVIDIA_TF32_OVERRIDE");  // cuBLAS puts it above the program's choice
};

inline const Settings& settings() { return lasting<Settings>(); }

}  // namespace preload
