#include "runtime/driver/modules.h"
#include "runtime/driver/launch_recorder.h"

namespace vgpu::driver {
namespace {

constexpr const char* kUnnamed = "<module>";

class Module final : public Object {
public:
  using Handle = CUmodule;

  Function& function(uint32_t index) {
    std::shared_ptr<Function>& known = functions[index];
    if (!known) {
      known = share(create<Function>(owner));
      known->module = loaded;
      known->index = index;
      known->mayPrint = loaded->code().ptx->findFunction("vprintf").has_value();
      known->moduleHandle = handleOf(*this);
    }
    return *known;
  }

  void unload() {
    for (const auto& [index, function] : functions)
      retire(*function);
    retire(*this);
  }

  std::shared_ptr<const rt::Module> loaded;
  std::map<uint32_t, std::shared_ptr<Function>> functions;
  bool ofLibrary = false;
};

Module& load(Context& context, const rt::Code& code, rt::ManagedVariables& managed) {
  auto loaded = std::make_shared<const rt::Module>(context.session, code, managed);
  Module& module = create<Module>(&context);
  module.loaded = std::move(loaded);
  return module;
}

class Library;

class LibraryKernel final : public Object {
public:
  using Handle = CUkernel;

  Library* library = nullptr;
  uint32_t index = 0;
};

/// Code that is loaded into each context when it is first needed there.
class Library final : public Object {
public:
  using Handle = CUlibrary;

  Module& moduleIn(Context& context) {
    if (const auto known = modules.find(context.id); known != modules.end())
      return *known->second.lock();
    std::erase_if(modules, [](const auto& entry) { return entry.second.expired(); });
    Module& module = load(context, code, managed);
    module.ofLibrary = true;
    modules[context.id] = share(module);
    return module;
  }

  CUkernel kernel(uint32_t index) {
    LibraryKernel*& known = kernels[index];
    if (!known) {
      known = &create<LibraryKernel>();
      known->library = this;
      known->index = index;
    }
    return handleOf(*known);
  }

  rt::Code code;
  rt::ManagedVariables managed;
  std::map<uint64_t, std::weak_ptr<Module>> modules; ///< By the context's id. They end with it.
  std::map<uint32_t, LibraryKernel*> kernels;
};

Function& functionIn(Context& context, const LibraryKernel& kernel) {
  Function& function = kernel.library->moduleIn(context).function(kernel.index);
  function.libraryKernel = handleOf(kernel);
  return function;
}

rt::Code compile(std::string_view image, const std::string& name, const JitOptions& options) {
  rt::Code code;
  options.attempt([&] {
    rt::Unpacked unpacked = unpackImage(image, name);
    // What a compiler wrote into a binary has been through its linker.
    const bool linked = unpacked.checking == ptx::Module::Checking::OnFirstUse;
    code = parseForProgram(std::move(unpacked));
    if (!linked)
      requireDefinitions(code, CUDA_ERROR_INVALID_PTX);
  });
  return code;
}

std::string imageAt(const void* image) {
  require(image != nullptr);
  return rt::copyImage(image);
}

std::string imageIn(const char* path) {
  require(path != nullptr);
  return rt::readImage(path);
}

void loadModule(CUmodule* result, const rt::Code& code) {
  rt::ManagedVariables managed;
  require(result != nullptr);
  *result = handleOf(load(currentContext(), code, managed));
}

void loadLibrary(CUlibrary* result, rt::Code code) {
  require(result != nullptr);
  Library& library = create<Library>();
  library.code = std::move(code);
  *result = handleOf(library);
}

uint32_t kernelNamed(const rt::Code& code, const char* name) {
  require(name != nullptr);
  const std::optional<uint32_t> index = code.findKernel(name);
  require(index.has_value(), CUDA_ERROR_NOT_FOUND);
  return *index;
}

rt::Allocation describeVariable(CUdeviceptr* address, size_t* bytes, const Module& module,
                                const char* name) {
  require(name != nullptr && (address || bytes));
  const std::optional<rt::Allocation> variable = module.loaded->variable(name);
  require(variable.has_value(), CUDA_ERROR_NOT_FOUND);
  setIfWanted(address, variable->address);
  setIfWanted(bytes, variable->size);
  return *variable;
}

/// Queued copies may still name the variables that unloading frees.
void finishWorkWith(const Module& module) {
  if (!module.loaded->code().ptx->variables().empty())
    contextOf(handleOf(*module.owner)).drain();
}

} // namespace

const rt::Kernel& Function::kernel() {
  if (!kernel_)
    kernel_.emplace(module, index);
  return *kernel_;
}

Function& functionOf(CUfunction handle, Context& context) {
  Object* object = findObject(handle);
  if (const auto* kernel = dynamic_cast<LibraryKernel*>(object))
    return functionIn(context, *kernel);
  return find<Function>(handle);
}

std::vector<Function*> functionsOf(CUkernel handle, CUdevice device) {
  const LibraryKernel& kernel = find<LibraryKernel>(handle);
  std::vector<Function*> functions;
  for (const auto& context : platform().activeContexts) {
    if (context->device == checkedDevice(device))
      functions.push_back(&functionIn(*context, kernel));
  }
  if (functions.empty())
    functions.push_back(&functionIn(contextOf(runtimeContext(device)), kernel));
  return functions;
}

void cuModuleLoadDataEx(CUmodule* result, const void* image, unsigned count, CUjit_option* options,
                        void** values) {
  currentContext();
  loadModule(result, compile(imageAt(image), kUnnamed, {count, options, values}));
}

void cuModuleLoadData(CUmodule* result, const void* image) {
  driver::cuModuleLoadDataEx(result, image, 0, nullptr, nullptr);
}

void cuModuleLoadFatBinary(CUmodule* result, const void* image) {
  driver::cuModuleLoadData(result, image);
}

void cuModuleLoad(CUmodule* result, const char* path) {
  currentContext();
  const std::string image = imageIn(path);
  loadModule(result, compile(image, path, {}));
}

void cuModuleUnload(CUmodule handle) {
  require(!find<Module>(handle).ofLibrary, CUDA_ERROR_NOT_PERMITTED);
  finishWorkWith(find<Module>(handle));
  find<Module>(handle).unload();
}

void cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) { given(mode) = CU_MODULE_LAZY_LOADING; }

void cuModuleGetFunction(CUfunction* result, CUmodule handle, const char* name) {
  Module& module = find<Module>(handle);
  given(result) = handleOf(module.function(kernelNamed(module.loaded->code(), name)));
}

void cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  given(count) = find<Module>(module).loaded->code().kernels().size();
}

void cuModuleEnumerateFunctions(CUfunction* results, unsigned count, CUmodule handle) {
  Module& module = find<Module>(handle);
  require(results != nullptr);
  const std::vector<uint32_t> kernels = module.loaded->code().kernels();
  for (size_t index = 0; index < std::min<size_t>(count, kernels.size()); ++index)
    results[index] = handleOf(module.function(kernels[index]));
}

void cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  describeVariable(address, bytes, find<Module>(module), name);
}

void cuLibraryLoadData(CUlibrary* result, const void* image, CUjit_option* options, void** values,
                       unsigned count, CUlibraryOption*, void**, unsigned) {
  platform();
  loadLibrary(result, compile(imageAt(image), kUnnamed, {count, options, values}));
}

void cuLibraryLoadFromFile(CUlibrary* result, const char* path, CUjit_option* options,
                           void** values, unsigned count, CUlibraryOption*, void**, unsigned) {
  platform();
  const std::string image = imageIn(path);
  loadLibrary(result, compile(image, path, {count, options, values}));
}

void cuLibraryUnload(CUlibrary handle) {
  for (const auto& context : std::vector(platform().activeContexts)) {
    if (find<Library>(handle).modules.contains(context->id))
      context->drain();
  }
  const Library& library = find<Library>(handle);
  for (const auto& [context, loaded] : library.modules) {
    if (const auto module = loaded.lock())
      module->unload();
  }
  for (const auto& [index, kernel] : library.kernels)
    retire(*kernel);
  retire(library);
}

void cuLibraryGetKernel(CUkernel* result, CUlibrary handle, const char* name) {
  Library& library = find<Library>(handle);
  given(result) = library.kernel(kernelNamed(library.code, name));
}

void cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
  given(count) = find<Library>(library).code.kernels().size();
}

void cuLibraryEnumerateKernels(CUkernel* results, unsigned count, CUlibrary handle) {
  Library& library = find<Library>(handle);
  require(results != nullptr);
  const std::vector<uint32_t> kernels = library.code.kernels();
  for (size_t index = 0; index < std::min<size_t>(count, kernels.size()); ++index)
    results[index] = library.kernel(kernels[index]);
}

void cuLibraryGetModule(CUmodule* result, CUlibrary library) {
  given(result) = handleOf(find<Library>(library).moduleIn(currentContext()));
}

void cuLibraryGetGlobal(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
  describeVariable(address, bytes, find<Library>(library).moduleIn(currentContext()), name);
}

void cuLibraryGetManaged(CUdeviceptr* address, size_t* bytes, CUlibrary library, const char* name) {
  const Module& module = find<Library>(library).moduleIn(currentContext());
  require(describeVariable(address, bytes, module, name).kind == rt::MemoryKind::Managed,
          CUDA_ERROR_NOT_FOUND);
}

void cuKernelGetFunction(CUfunction* result, CUkernel kernel) {
  given(result) = handleOf(functionIn(currentContext(), find<LibraryKernel>(kernel)));
}

void cuKernelGetLibrary(CUlibrary* result, CUkernel kernel) {
  given(result) = handleOf(*find<LibraryKernel>(kernel).library);
}

void cuKernelGetName(const char** name, CUkernel handle) {
  const LibraryKernel& kernel = find<LibraryKernel>(handle);
  given(name) = kernel.library->code.ptx->functions()[kernel.index].name.c_str();
}

} // namespace vgpu::driver
