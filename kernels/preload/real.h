// Finds the function that a caller would have reached without us. One process may hold cuBLAS 12 and 13, each loaded
// privately by an extension module, and a handle is good only in the library that made it.
#pragma once

#include <cublasLt.h>
#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <map>
#include <vector>

#include "process_lock.h"
#include "settings.h"

namespace preload {

// Set while the real library runs: cuBLAS calls cuBLASLt, and that is not a second product.
inline thread_local bool inside_cublas = false;

struct Function {
  void* address = nullptr;

  template <class... Arguments>
  cublasStatus_t operator()(Arguments... arguments) const {
    if (!address) return CUBLAS_STATUS_NOT_INITIALIZED;
    return reinterpret_cast<cublasStatus_t (*)(Arguments...)>(address)(arguments...);
  }
};

// An entry point, with the queries of its own library.
struct Real {
  Function entry, get_stream, get_math_mode, get_pointer_mode, get_sm_target, get_description, get_layout;
};

inline const char* file_of(const void* address) {
  Dl_info info{};
  return address && dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

inline bool is_of_cusolver(const char* name) { return strstr(name, "cusolver") == name; }

inline bool is_library_of(const char* name, const char* file) {
  return strstr(basename(file), is_of_cusolver(name) ? "libcusolver" : "libcublas") == basename(file);
}

// Searches a file that is already loaded, and what it links against.
inline void* symbol_from(const char* file, const char* name) {
  void* const library = *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* const address = library ? dlsym(library, name) : nullptr;
  if (library) dlclose(library);
  return address;
}

inline void* find_entry(const char* name, const void* caller) {
  if (void* linked = symbol_from(file_of(caller), name); is_library_of(name, file_of(linked))) return linked;
  if (void* next = dlsym(RTLD_NEXT, name)) return next;
  std::vector<std::string> loaded;
  const auto note = [](dl_phdr_info* info, size_t, void* files) {
    static_cast<decltype(loaded)*>(files)->push_back(info->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &loaded);
  for (const std::string& file : loaded) {
    if (!is_library_of(name, file.c_str())) continue;
    if (void* address = symbol_from(file.c_str(), name)) return address;
  }
  return nullptr;
}

inline Real find_real(const char* name, const void* caller) {
  void* const entry = find_entry(name, caller);
  const char* const file = file_of(entry);
  if (entry) dlopen(file, RTLD_LAZY | RTLD_NOLOAD);  // never closed, so that the addresses stay good
  const auto beside = [&](const char* query) { return Function{symbol_from(file, query)}; };
  const Real real{{entry},
                  beside(is_of_cusolver(name) ? "cusolverDnGetStream" : "cublasGetStream_v2"),
                  beside("cublasGetMathMode"),
                  beside("cublasGetPointerMode_v2"),
                  beside("cublasGetSmCountTarget"),
                  beside("cublasLtMatmulDescGetAttribute"),
                  beside("cublasLtMatrixLayoutGetAttribute")};
  dlerror();  // our misses are not the program's
  return real;
}

// Remembered for each call site. The search itself takes the loader's lock, so it runs outside ours.
inline Real real_for(const char* name, const void* caller) {
  auto& known = lasting<std::map<std::pair<const void*, const void*>, Real>>();
  {
    const std::lock_guard lock(process_lock);
    if (const auto found = known.find({caller, name}); found != known.end()) return found->second;
  }
  const Real real = find_real(name, caller);
  const std::lock_guard lock(process_lock);
  if (real.entry.address) known[{caller, name}] = real;
  return real;
}

}  // namespace preload

// In an entry point: the function of the same name that its caller meant.
#define REAL_FUNCTION() preload::real_for(__func__, __builtin_return_address(0))
