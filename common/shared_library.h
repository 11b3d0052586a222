#pragma once

#include <string>

namespace culprit {

// A library loaded at run time. It stays loaded until the process ends, because vendor libraries
// leave threads behind, so copies and the functions taken from them are always safe to use.
class SharedLibrary {
 public:
  // Throws CannotRun, with the loader's reason and then `remedy`.
  SharedLibrary(std::string name, const std::string& remedy);

  // Sets `function`, or throws CannotRun. `version` is an ELF symbol version.
  template <typename Function>
  void require(Function*& function, const char* symbol, const char* version = nullptr) const {
    if (!find(function, symbol, version)) throw_missing(symbol);
  }

  // For functions that older releases lack: sets `function` to null and returns false.
  template <typename Function>
  bool find(Function*& function, const char* symbol, const char* version = nullptr) const {
    function = reinterpret_cast<Function*>(address_of(symbol, version));
    return function != nullptr;
  }

  std::string path() const;  // of the file that the loader chose

 private:
  void* address_of(const char* symbol, const char* version) const;
  [[noreturn]] void throw_missing(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace culprit
