"""The precision of the backbone and the convolutions. Everything else is always fp32."""

import torch
from torch import Tensor, nn


def precision_on(device: torch.device, requested: str) -> str:
    """`auto` is bf16 only where the hardware has instructions for it, as emulation is slower."""
    if requested != "auto":
        return requested
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        features = torch.cpu.get_capabilities()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bf16" if native else "fp32"


def autocast(device: torch.device, requested: str) -> torch.autocast:
    # A cache of converted weights would go stale inside a CUDA graph.
    bf16 = precision_on(device, requested) == "bf16"
    kind = "cpu" if device.type == "meta" else device.type  # `condt check` runs models there
    return torch.autocast(kind, torch.bfloat16, enabled=bf16, cache_enabled=False)


def linear_weights_in_bf16(module: nn.Module) -> dict[str, Tensor]:
    """Cast all linear weights at once: autocast would launch two kernels for each."""
    weights = {
        f"{path}.{name}": weight
        for path, layer in module.named_modules()
        if isinstance(layer, nn.Linear)
        for name, weight in layer.named_parameters()
    }
    joined = torch.cat([weight.flatten() for weight in weights.values()]).bfloat16()
    parts = joined.split([weight.numel() for weight in weights.values()])
    return {name: part.view_as(weights[name]) for name, part in zip(weights, parts, strict=True)}
