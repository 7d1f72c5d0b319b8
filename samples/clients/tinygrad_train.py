"""tinygrad: trains a small network to tell the inside of a circle from the outside."""

import numpy as np
from tinygrad import Context, Device, Tensor, TinyJit, nn

assert Device.DEFAULT == "CUDA", f"tinygrad chose {Device.DEFAULT}"
Tensor.manual_seed(1)
points = np.random.default_rng(1).uniform(-1, 1, (256, 2)).astype(np.float32)
inputs = Tensor(points)
labels = Tensor(((points**2).sum(axis=1) < 0.6).astype(np.int32))

hidden, output = nn.Linear(2, 32), nn.Linear(32, 2)
optimiser = nn.optim.Adam(nn.state.get_parameters([hidden, output]), lr=0.05)


def scores() -> Tensor:
    return output(hidden(inputs).relu())


@TinyJit
def step() -> Tensor:
    optimiser.zero_grad()
    loss = scores().sparse_categorical_crossentropy(labels).backward()
    return loss.realize(*optimiser.schedule_step())


with Context(TRAINING=1):
    losses = [step().item() for _ in range(60)]
accuracy = (scores().argmax(axis=1) == labels).mean().item()
print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}, accuracy {accuracy:.3f}")
assert accuracy > 0.95
print("ok")
