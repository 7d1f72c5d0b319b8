// What stands behind the API's handles. A handle is looked up before use, so a stale or a wrong
// one gets an error code.
#pragma once

#include "runtime/driver/entry.h"

#include <memory>

namespace vgpu::driver {

class Context;

/// Each kind names its `Handle` type. Its destructor may run on any thread, without the lock.
class Object : public std::enable_shared_from_this<Object> {
public:
  Object() = default;
  Object(const Object&) = delete;
  virtual ~Object() = default;

  /// Its handle ends with this context, if there is one.
  const Context* owner = nullptr;
};

void addObject(std::shared_ptr<Object> object);
Object* findObject(const void* handle);
/// Ends the handle. The object lives on while anything shares it.
void retire(const Object& object);
void retireAllOf(const Context& owner);

template <class T> typename T::Handle handleOf(const T& object) {
  return reinterpret_cast<typename T::Handle>(
      const_cast<Object*>(static_cast<const Object*>(&object)));
}

/// A new object with a handle.
template <class T> T& create(const Context* owner = nullptr) {
  std::shared_ptr<Object> object(static_cast<Object*>(new T));
  object->owner = owner;
  addObject(object);
  return static_cast<T&>(*object);
}

template <class T> T* tryFind(const void* handle) { return dynamic_cast<T*>(findObject(handle)); }

template <class T> T& find(const void* handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) {
  T* object = tryFind<T>(handle);
  require(object != nullptr, otherwise);
  return *object;
}

template <class T> std::shared_ptr<T> share(T& object) {
  return {object.shared_from_this(), &object};
}

} // namespace vgpu::driver
