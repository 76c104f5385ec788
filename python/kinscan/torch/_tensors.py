"""What stands between a tensor and its raw memory."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._arrays import check_type

# The kernels move a row of internal coordinates as one vector.
ROW_ALIGNMENT = 16

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_watched() -> bool:
    """Whether a compiler, tracer, transform or mode must see each operation."""
    return (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or forward_ad._current_level >= 0
    )


def is_plain(tensor: Tensor) -> bool:
    """Whether kinscan may go straight to the tensor's memory, past PyTorch's dispatcher."""
    return not is_watched() and type(tensor) in PLAIN_TYPES and torch._C._has_storage(tensor)


def are_ordinary(*tensors: Tensor | None) -> bool:
    """Whether each tensor that is given is plain, and on a device that kinscan runs on."""
    if is_watched():
        return False
    for own in tensors:
        if own is not None and not (
            type(own) in PLAIN_TYPES and torch._C._has_storage(own) and (own.is_cuda or own.is_cpu)
        ):
            return False
    return True


def check_reals(name: str, tensor: Tensor) -> None:
    check_type(name, tensor, Tensor)
    if tensor.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"{name} must be float32 or float64, not {tensor.dtype}")
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"{name} is on {tensor.device}, but kinscan runs on cpu and cuda")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor")


def widened(tensor: Tensor) -> Tensor:
    """Under autocast, half precision becomes float32, as it does for PyTorch's own sums."""
    is_half = isinstance(tensor, Tensor) and tensor.dtype in (torch.float16, torch.bfloat16)
    if is_half and torch.is_autocast_enabled("cuda" if tensor.is_cuda else "cpu"):
        return tensor.float()
    return tensor


def packed(tensor: Tensor, alignment: int = 1) -> Tensor:
    """The tensor with its values in its memory, in order. It is copied only if it must be."""
    # These two kinds only stand for their values: one has no memory, and the other has its negative.
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    tensor = tensor.resolve_neg().contiguous()
    if tensor.data_ptr() == 0 and tensor.numel() > 0:
        raise ValueError("kinscan was given a tensor that has no memory")
    return tensor.clone() if tensor.data_ptr() % max(alignment, tensor.itemsize) else tensor


def memory(tensor: Tensor) -> tuple[int, int]:
    """The address and the size in bytes of a packed tensor."""
    return tensor.data_ptr(), tensor.nbytes


def current_queue(tensor: Tensor) -> tuple[int, int]:
    """The tensor's card, and the current stream on it."""
    card = tensor.get_device()
    # As in PyTorch's generated code: the public call costs more than the launch does.
    return card, torch._C._cuda_getCurrentRawStream(card)
