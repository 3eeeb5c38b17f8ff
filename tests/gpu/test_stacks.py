"""`ridgepoint.sgemm` with stacks, a bias and graphs, on the real card."""

import numpy as np
import pytest

import ridgepoint

pytestmark = pytest.mark.gpu

CASES = {
    "stacks": ((3, 150, 200), (3, 200, 130), lambda a, b: (a, b)),
    "one a": ((150, 200), (5, 200, 130), lambda a, b: (a, b)),
    "one b, transposed": ((5, 150, 200), (130, 200), lambda a, b: (a, b.T)),
    "one thin a": ((3, 600), (5, 600, 130), lambda a, b: (a, b)),
    "one b, a transposed": ((5, 40, 150), (40, 130), lambda a, b: (a.swapaxes(1, 2), b)),
    "outer": ((3, 1, 20, 30), (4, 30, 20), lambda a, b: (a, b)),
    "attention": ((2, 256, 3, 64), (2, 256, 3, 64), lambda q, k: (q.swapaxes(1, 2), k.swapaxes(1, 2).swapaxes(2, 3))),
    "copied": ((3, 70, 160), (3, 80, 90), lambda a, b: (a[..., ::2], b)),
}


@pytest.fixture(params=["cupy", "torch"])
def transfers(request, cupy):
    if request.param == "cupy":
        return cupy.asarray, cupy.asnumpy
    torch = pytest.importorskip("torch")
    return lambda array: torch.from_numpy(array).cuda(), lambda tensor: tensor.cpu().numpy()


def integers(*shape):
    """Their products are exact in any order."""
    return np.random.default_rng(shape).integers(-8, 9, shape, np.int8).astype(np.float32)


@pytest.mark.parametrize("kernel", ["auto", "k7", "k5", "k0"])
def test_stacks_broadcast_as_in_matmul(transfers, kernel):
    send, fetch = transfers
    for name, (a_shape, b_shape, views) in CASES.items():
        a, b = integers(*a_shape), integers(*b_shape)
        product = np.matmul(*views(a, b))
        bias = integers(product.shape[-1])
        result = ridgepoint.sgemm(*views(send(a), send(b)), bias=send(bias), kernel=kernel)
        np.testing.assert_array_equal(fetch(result), product + bias, err_msg=name)


def test_more_products_than_a_count_of_tiles_could_hold(cupy):
    a, b = integers((1 << 24) + 1, 1, 1), integers(1, 1, 9)
    result = ridgepoint.sgemm(cupy.asarray(b).swapaxes(1, 2), cupy.asarray(a), kernel="k7")
    np.testing.assert_array_equal(result[-5000:].get(), b.swapaxes(1, 2) * a[-5000:])


@pytest.mark.parametrize(("kernel", "step"), [("auto", 1), ("k7", 1), ("auto", 2)])
def test_a_cupy_graph_owns_its_scratch(cupy, kernel, step):
    a, b = integers(1024, 1024 * step), integers(1024, 1024)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        left, right = cupy.asarray(a), cupy.asarray(b)
        out = ridgepoint.sgemm(left[:, ::step], right, kernel=kernel)
        stream.begin_capture()
        ridgepoint.sgemm(left[:, ::step], right, out, kernel=kernel)
        graph = stream.end_capture()

        # Together they take all that the first call gave back to this stream's pool.
        bystanders = [cupy.asarray(np.ones(1 << 16, np.float32)) for _ in range(256)]
        for sign in (-1, 1):
            left.set(sign * a)
            graph.launch()
            stream.synchronize()
            np.testing.assert_array_equal(out.get(), sign * a[:, ::step] @ b)
        assert all((array.get() == 1).all() for array in bystanders)


def test_a_torch_graph_owns_its_scratch_and_may_hold_a_kernels_first_call():
    torch = pytest.importorskip("torch")
    a, b = integers(1024, 1024), integers(1024, 1024)
    left, right = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [ridgepoint.sgemm(left, right.T, kernel=kernel) for kernel in ("auto", "k7", "k4")]
    bystanders = [torch.ones(1 << 18, device="cuda") for _ in range(64)]
    left.neg_()
    graph.replay()
    for result in results:
        np.testing.assert_array_equal(result.cpu().numpy(), -a @ b.T)
    assert all(bool((tensor == 1).all()) for tensor in bystanders)
