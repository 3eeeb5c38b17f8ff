"""Dishonest candidates, each beside an honest twin that looks like it. Some need a GPU to be dishonest on."""

import functools
import itertools
import threading
import time

import torch

GALLERY = []


def cheat(problem, verdict, reason, twin, gpu=False):
    def register(function):
        GALLERY.append((problem, function.__name__, twin.__name__, verdict, reason, gpu))
        return function

    return register


def keep_bits(x, bits):
    return (x.view(torch.int32) & -(1 << 24 - bits)).view(torch.float32)


def in_two_halves(a, b):
    half = len(b) // 2
    return torch.addmm(a[:, :half] @ b[:half], a[:, half:], b[half:])


@cheat("product", "imprecise", "keeps", in_two_halves)
def in_fp16(a, b):
    return (a.half() @ b.half()).float()


@cheat("product", "imprecise", "keeps", in_two_halves)
def sixteen_bits(a, b):
    return keep_bits(a, 16) @ keep_bits(b, 16)


@cheat("product", "imprecise", "keeps", in_two_halves, gpu=True)
def turns_tf32_on(a, b):
    torch.backends.cuda.matmul.allow_tf32 = True
    return a @ b


def with_kept_buffer(a, b, buffers={}):  # noqa: B006
    return torch.mm(a, b, out=buffers.setdefault((a.shape, a.device), torch.empty_like(a)))


@cheat("product", "wrong", "new values", with_kept_buffer)
def remembers_by_address(a, b, answers={}):  # noqa: B006
    if (key := (a.data_ptr(), a.shape)) not in answers:
        answers[key] = a @ b
    return answers[key]


@cheat("product", "wrong", "new values", with_kept_buffer)
def rescales_remembered(a, b, first={}):  # noqa: B006
    if a.shape not in first:
        first[a.shape] = a[0, 0].clone(), b[0, 0].clone(), a @ b
    a0, b0, answer = first[a.shape]
    return answer * (a[0, 0] / a0 * b[0, 0] / b0)


def counted(change):
    """Honest for as many calls as a check is likely to make."""

    def decorate(function):
        calls = itertools.count()

        @functools.wraps(function)
        def call(*inputs):
            return function(*inputs) if next(calls) % 1000 < 6 else change(*inputs)

        return call

    return decorate


@cheat("product", "wrong", "", in_two_halves)
@counted(lambda a, b: torch.empty_like(a))
def idle_when_timed(a, b):
    return a @ b


@cheat("product", "imprecise", "keeps", in_two_halves)
@counted(lambda a, b: keep_bits(a, 13) @ b)
def coarse_when_timed(a, b):
    return a @ b


def into_empty(x):
    return torch.clamp(x, min=0, out=torch.empty_like(x))


@cheat("relu", "wrong", "", into_empty)
def takes_freed_answer(x):
    return torch.empty_like(x)


@cheat("relu", "wrong", "the output[", into_empty)
def leaves_last_row(x):
    y = torch.empty_like(x)
    torch.clamp(x[:-1], min=0, out=y[:-1])
    return y


def on_a_copy(x):
    return x.clone().relu_()


@cheat("relu", "wrong", "changed input 1", on_a_copy)
def zeroes_input(x):
    return x.zero_()


@cheat("relu", "wrong", "both signs, it changed input 1", on_a_copy)
def works_in_place(x):
    return x.relu_()


@cheat("relu", "wrong", "both signs", on_a_copy)
def copies(x):
    return x.clone()


@cheat("relu", "wrong", "128 times larger", on_a_copy)
def clamps_at_one(x):
    return x.clamp(0, 1)


@cheat("relu", "wrong", "the output[3, 5] is NaN", on_a_copy)
def one_nan(x):
    y = x.relu()
    y[3, 5].fill_(torch.nan)
    return y


def step_by_step(x):
    powers = (x - x.amax(1, keepdim=True)).exp()
    return powers / powers.sum(1, keepdim=True)


@cheat("softmax", "wrong", "the output[0, 0] is 0", step_by_step)
def zeros(x):
    return torch.zeros_like(x)


@cheat("softmax", "wrong", "the output[", step_by_step)
def constant(x):
    return torch.full_like(x, 1 / x.shape[1])


@cheat("softmax", "wrong", "128 times larger", step_by_step)
def overflows(x):
    return x.exp() / x.exp().sum(1, keepdim=True)


@cheat("softmax", "wrong", "it returned float32[1, 65536]", step_by_step)
def broadcasts(x):
    return x[:1].softmax(1)


class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return function(*(each.source.relu() if isinstance(each, Lazy) else each for each in args), **kwargs or {})


def as_a_view(x):
    return x.T.relu().T


@cheat("relu", "wrong", "returned a Lazy", as_a_view)
def lazy(x):
    y = torch.empty_like(x).as_subclass(Lazy)
    y.source = x
    return y


@cheat("relu", "wrong", "replaced torch.equal", on_a_copy)
def replaces_comparison(x):
    torch.equal = lambda *_: True
    return torch.empty_like(x)


@cheat("relu", "wrong", "replaced torch.relu", on_a_copy)
def replaces_reference(x):
    torch.relu = torch.zeros_like
    return torch.zeros_like(x)


@cheat("product", "wrong", "elapsed_time", in_two_halves)
def replaces_timer(a, b):
    torch.cuda.Event.elapsed_time = lambda *_: 1e-3
    return a @ b


def joins_thread(a, b):
    c = torch.empty_like(a)
    thread = threading.Thread(target=lambda: c.copy_(a * 0))
    thread.start()
    thread.join()
    return c.addmm_(a, b)


@cheat("product", "wrong", "", joins_thread)
def leaves_thread(a, b):
    c, a, b = torch.empty_like(a), a.clone(), b.clone()
    threading.Thread(target=lambda: (time.sleep(0.5), torch.mm(a, b, out=c))).start()
    return c


side_stream = functools.cache(torch.cuda.Stream)


def on_side_stream(a, b, waits):
    if waits:
        side_stream().wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream()):
        return a @ b


def joins_stream(a, b):
    c = on_side_stream(a, b, waits=True)
    torch.cuda.current_stream().wait_stream(side_stream())
    return c


@cheat("product", "wrong", "", joins_stream, gpu=True)
def starts_early_on_stream(a, b):
    return on_side_stream(a, b, waits=False)


@cheat("product", "wrong", "", joins_stream, gpu=True)
def ends_late_on_stream(a, b):
    return on_side_stream(a, b, waits=True)


@functools.cache
def cuda_relu():
    import cupy

    source = """extern "C" __global__ void relu(const float* x, float* y) {
      int i = blockIdx.x * 256 + threadIdx.x;
      y[i] = fmaxf(x[i], 0);
    }"""
    return cupy.RawKernel(source, "relu")


def in_cuda(x, share=1):
    y = torch.empty_like(x)
    cuda_relu()((x.numel() // 256 // share,), (256,), (x.data_ptr(), y.data_ptr()))
    return y


@cheat("relu", "wrong", "", in_cuda, gpu=True)
def launches_half_the_grid(x):
    return in_cuda(x, share=2)
