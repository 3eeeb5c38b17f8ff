"""Uses of torch that must give right results under `exec`. The argument names one."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch


def assert_right(got, exact):
    error = float((got - exact).norm() / exact.norm())
    assert error < 2e-6, error


def operands(side=2048):
    return torch.randn(2, side, side, device="cuda")


def layers():
    """Forward and backward: a bias, every transpose and a batch."""
    x, w = (each.requires_grad_() for each in operands())
    bias = torch.randn(2048, device="cuda", requires_grad=True)

    def results(*inputs):
        heads = torch.nn.functional.linear(*inputs).view(4, 512, 2048)
        y = heads @ heads.mT
        return y, *torch.autograd.grad(y.square().sum(), inputs)

    for got, exact in zip(results(x, w, bias), results(x.double(), w.double(), bias.double()), strict=True):
        assert_right(got.detach(), exact.detach())


def compiled():
    model = torch.compile(lambda a, b: a @ b @ b.T, mode="reduce-overhead")
    for _ in range(6):
        a, b = operands()
        assert_right(model(a, b), a.double() @ b.double() @ b.double().T)


def graph():
    """Our very first product is captured, and other products run between the replays."""
    a, b = operands()
    a[:8] @ b[:, :8]
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        c = a @ b
    for _ in range(3):
        a.normal_()
        captured.replay()
        assert_right(b @ a, b.double() @ a.double())
        assert_right(c, a.double() @ b.double())


def threads():
    def work(stream):
        with torch.cuda.stream(stream):
            pairs = [operands(1536) for _ in range(20)]
            together.wait()
            for (a, b), c in zip(pairs, [a @ b for a, b in pairs], strict=True):
                assert_right(c, a.double() @ b.double())

    together = threading.Barrier(2)
    for streams in ([torch.cuda.Stream(), torch.cuda.Stream()], [torch.cuda.default_stream()] * 2):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, streams))


def memory():
    """Workspaces of 64 to 512 MiB, one after another, leave only the largest behind."""
    a, c = torch.randn(4096, 32768, device="cuda"), torch.empty(4096, 4096, device="cuda")
    free = []
    for k in range(4096, 32769, 4096):
        torch.mm(a[:, :k], a[:, :k].T, out=c)
        torch.cuda.synchronize()
        free.append(torch.cuda.mem_get_info()[0] >> 20)
    print(free[0] - free[-1])


def ranks():
    torch.distributed.init_process_group("gloo")
    torch.manual_seed(int(os.environ["RANK"]))
    a, b = operands()
    got, exact = (a @ b).cpu(), (a.double() @ b.double()).cpu()
    torch.distributed.all_reduce(got)
    torch.distributed.all_reduce(exact)
    assert_right(got, exact)
    torch.distributed.destroy_process_group()


globals()[sys.argv[1]]()
