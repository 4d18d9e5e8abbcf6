"""The device that a model runs on, the precision of its products, and its memory."""

import ctypes
import mmap
import sys

import torch

from modeling_polar.conventions import PolarError


def chosen_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is the GPU if there is one. Apple's is used only on request, as it is untested."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    available = ["cpu", accelerator.type] if accelerator else ["cpu"]
    kind, _, index = str(name).strip().lower().partition(":")
    if kind == "auto":
        return torch.device("cpu" if "mps" in available else available[-1])
    if kind not in available:
        raise PolarError(
            f"PyTorch has no device {name} on this computer.\n"
            f"Choose from: auto, {', '.join(available)}"
        )
    if index not in ("", "0"):
        raise PolarError(
            f"A device is named without a number, not as {name}.\n"
            f"To pick that GPU, set CUDA_VISIBLE_DEVICES={index} and give the device {kind}."
        )
    return torch.device(kind)


def native_precision(device: torch.device) -> str:
    """bf16 where the hardware multiplies in it. Emulated, it is slower than fp32."""
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        is_native = features.get("avx512_bf16") or features.get("amx_bf16")
    else:
        is_native = device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    return "bf16" if is_native else "fp32"


def compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """What training multiplies in. Weights are always stored in fp32."""
    precision = native_precision(device) if precision == "auto" else precision
    return torch.bfloat16 if precision == "bf16" else torch.float32


def release_free_pages() -> None:
    """glibc keeps every freed page that lies below a block in use, until it is asked for them."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def discard(tensor: torch.Tensor) -> None:
    """Give back a contiguous tensor's pages, after which its values must not be read.

    Weights are mapped from their file, and the pages that were read stay until all are freed.
    """
    start = tensor.data_ptr() + -tensor.data_ptr() % mmap.PAGESIZE
    size = (tensor.data_ptr() + tensor.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if size > 0 and hasattr(mmap, "MADV_DONTNEED"):
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
