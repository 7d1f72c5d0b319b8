// Stands in front of NVRTC and nvJitLink to add line information, without which their cubins hold
// no PTX.

#include <algorithm>
#include <dlfcn.h>
#include <string>
#include <vector>

namespace vgpu::tools {
namespace {

struct JitLibrary {
  const char* name;
  const char* debugOptions[2]; ///< These keep the PTX too, and exclude line information.
  int internalError;
};

constexpr JitLibrary kNvrtc = {"libnvrtc.so", {"-G", "--device-debug"}, 11};
constexpr JitLibrary kNvJitLink = {"libnvJitLink.so", {"-g", "-ptx"}, 6};

void* findOriginal(const JitLibrary& library, const char* function) {
  void* found = dlsym(RTLD_NEXT, function);
  // A plug-in may have loaded the library outside the global scope.
  for (const char* version : {".13", ".12"}) {
    const std::string file = std::string(library.name) + version;
    if (void* handle = found ? nullptr : dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      found = dlsym(handle, function);
  }
  return found;
}

/// Both libraries' functions take an object and then a list of options.
int callWithLineInfo(const JitLibrary& library, const char* function, void* object, int count,
                     const char* const* options) {
  auto* original =
      reinterpret_cast<int (*)(void*, int, const char* const*)>(findOriginal(library, function));
  if (!original)
    return library.internalError;
  if (count < 0 || (count > 0 && !options))
    return original(object, count, options);

  std::vector<const char*> adjusted(options, options + count);
  if (std::ranges::none_of(adjusted, [&](const char* option) {
        return !option || option == std::string_view("-lineinfo") ||
               std::ranges::count(library.debugOptions, std::string_view(option));
      }))
    adjusted.push_back("-lineinfo");
  return original(object, static_cast<int>(adjusted.size()), adjusted.data());
}

} // namespace

#define VGPU_ADD_LINE_INFO(library, function)                                                      \
  extern "C" [[gnu::visibility("default")]] int function(void* object, int count,                  \
                                                         const char* const* options) {             \
    return callWithLineInfo(library, #function, object, count, options);                           \
  }

VGPU_ADD_LINE_INFO(kNvrtc, nvrtcCompileProgram)
VGPU_ADD_LINE_INFO(kNvJitLink, nvJitLinkCreate)
// What nvJitLink.h calls, in the two toolkits that vgpu installs.
VGPU_ADD_LINE_INFO(kNvJitLink, __nvJitLinkCreate_13_0) // NOLINT(bugprone-reserved-identifier)
VGPU_ADD_LINE_INFO(kNvJitLink, __nvJitLinkCreate_12_9) // NOLINT(bugprone-reserved-identifier)

} // namespace vgpu::tools
