"""Runs what PyTorch gives to cuBLAS, cuFFT, cuSOLVER and cuSPARSE, and prints JSON about it."""

import json
import warnings

import torch
from torch import fft, linalg, sparse

MIB = 1 << 20


def cases_for(device, dtype):
    """Operands are made on the CPU, so the card's copies hold their values."""

    def dense(*sizes):
        return torch.ones(*sizes, dtype=dtype).to(device)

    def unit(*batch, size=40):
        return torch.eye(size, dtype=dtype).repeat(*batch, 1, 1).to(device)

    def identity(layout, **options):
        return torch.eye(40, dtype=dtype).to_sparse(layout=layout, **options).to(device)

    csr, coo = identity(torch.sparse_csr), identity(torch.sparse_coo)
    bsr = identity(torch.sparse_bsr, blocksize=(2, 2))
    pivots = torch.arange(1, 41, dtype=torch.int32).to(device)
    return {
        "dot": lambda: dense(8) @ dense(8),
        "vdot": lambda: torch.vdot(dense(8), dense(8)),
        "mv": lambda: dense(4, 8) @ dense(8),
        "mm": lambda: dense(4, 8) @ dense(8, 2),
        "addmm": lambda: torch.addmm(dense(16), dense(32, 8), dense(8, 16)),
        "bmm": lambda: dense(3, 4, 8) @ dense(3, 8, 2),
        "triangular": lambda: linalg.solve_triangular(unit(), dense(40, 2), upper=True),
        "triangulars": lambda: linalg.solve_triangular(unit(20), dense(20, 40, 2), upper=True),
        "inv": lambda: linalg.inv(unit()),
        "invs": lambda: linalg.inv(unit(20, size=8)),
        "solve": lambda: linalg.solve(unit(), dense(40, 2)),
        "cholesky": lambda: linalg.cholesky(unit()),
        "choleskys": lambda: linalg.cholesky(unit(5)),
        "cholesky_solve": lambda: torch.cholesky_solve(dense(40, 2), unit()),
        "ldl": lambda: linalg.ldl_factor(unit())[0],
        "lu_solve": lambda: linalg.lu_solve(unit(), pivots, dense(40, 2)),
        "qr": lambda: linalg.qr(dense(50, 40))[0],
        "qrs": lambda: linalg.qr(dense(20, 8, 4))[0],
        "ormqr": lambda: torch.ormqr(unit(), dense(40), dense(40, 2)),
        "lstsq": lambda: linalg.lstsq(unit(), dense(40, 2), driver="gels")[0],
        "svd": lambda: linalg.svd(dense(50, 40))[0],
        "svds": lambda: linalg.svdvals(dense(5, 8, 8)),
        "eigh": lambda: linalg.eigh(unit(size=600))[1],
        "eighs": lambda: linalg.eigh(unit(5, size=8))[1],
        "fft": lambda: fft.fft(dense(4, 1009)),
        "fftn": lambda: fft.fftn(dense(4, 6, 8, 10)),
        "irfft": lambda: fft.irfft(dense(4, 33)),
        "csr @ matrix": lambda: csr @ dense(40, 3),
        "csr @ vector": lambda: csr @ dense(40),
        "csr @ csr": lambda: csr @ csr,
        "csr + csr": lambda: csr + csr,
        "coo @ matrix": lambda: sparse.mm(coo, dense(40, 3)),
        "coo @ coo": lambda: sparse.mm(coo, coo),
        "bsr @ vector": lambda: bsr @ dense(40),
        "sampled": lambda: sparse.sampled_addmm(csr, dense(40, 3), dense(3, 40)),
    }


def shapes_on(device):
    return {
        f"{name} in {dtype}": case().shape
        for dtype in (torch.float32, torch.float64, torch.complex64)
        for name, case in cases_for(device, dtype).items()
    }


def empty(*sizes, dtype):
    return torch.empty(*sizes, dtype=dtype, device="cuda")


def narrow_products():
    scale = torch.ones(()).cuda()
    shapes = {
        str(dtype): (empty(64, dtype=dtype) @ empty(64, 32, dtype=dtype) @ empty(32, dtype=dtype))
        for dtype in (torch.half, torch.bfloat16)
    }
    left, right = empty(32, 64, dtype=torch.int8), empty(16, 64, dtype=torch.int8)
    shapes["int8"] = torch._int_mm(left, right.t())
    left, right = left.view(torch.float8_e4m3fn), right.view(torch.float8_e4m3fn)
    shapes["float8"] = torch._scaled_mm(left, right.t(), scale, scale, out_dtype=torch.half)
    compressed = torch._cslt_compress(empty(128, 128, dtype=torch.half))
    shapes["2:4"] = torch._cslt_sparse_mm(compressed, empty(128, 64, dtype=torch.half))
    return {name: result.shape for name, result in shapes.items()}


def fft_work_area(length):
    signal = empty(1024, length, dtype=torch.complex64)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    _spectrum = fft.fft(signal)
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


def sparse_square():
    matrix = (torch.eye(40) + torch.eye(40).roll(1, 0)).to_sparse_csr().cuda()
    square = (matrix @ matrix).cpu()
    parts = square.crow_indices(), square.col_indices(), square.values()
    return torch.sparse_csr_tensor(*parts, square.shape, check_invariants=True)._nnz()


warnings.simplefilter("ignore")
results = {
    "card": shapes_on("cuda"),
    "CPU": shapes_on("cpu"),
    "narrow products": narrow_products(),
    "FFT work areas": {length: fft_work_area(length) for length in (1024, 1009)},
    "entries of a sparse square": sparse_square(),
}
print(json.dumps(results))
