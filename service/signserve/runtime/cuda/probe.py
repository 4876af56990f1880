"""Finds out whether torch can really use a GPU, which an installed driver does not show."""

import torch


def why_unusable(index: int) -> str | None:
    """Return why this GPU cannot be used, or None if a kernel has just run on it."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA."
    try:
        torch.cuda.init()
    except RuntimeError as error:
        return f"torch finds 0 CUDA GPUs. It needs a driver for CUDA {torch.version.cuda}: {first_line(error)}"
    if index >= (count := torch.cuda.device_count()):
        return f"torch finds {count} CUDA GPUs."
    try:
        torch.ones(1, device=f"cuda:{index}").item()
    except RuntimeError as error:
        major, minor = torch.cuda.get_device_capability(index)
        built_for = ", ".join(torch.cuda.get_arch_list())
        return f"no kernel runs on it. It is sm_{major}{minor}, and torch is built for {built_for}: {first_line(error)}"
    return None


def first_line(error: BaseException) -> str:
    """Return an error's message without the advice on debugging that torch appends to CUDA's errors."""
    return str(error).strip().partition("\n")[0]
