#include "vm/async/copy_queue.h"

namespace vgpu::vm {

void CopyQueue::addSignalling(Work work) {
  if (signalling_.size() == kMaxSignalling)
    signal();
  signalling_.push_back(std::move(work));
}

bool CopyQueue::signal() {
  if (signalling_.empty())
    return false;
  for (Queues& queues : warps_)
    queues.small.finishAll();
  for (const Work& work : signalling_)
    work();
  signalling_.clear();
  return true;
}

void CopyQueue::settle() {
  for (Queues& queues : warps_) {
    queues.small.finishAll();
    queues.bulk.finishAll();
  }
  signal();
}

} // namespace vgpu::vm
