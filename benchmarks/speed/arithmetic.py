"""How many operations a step takes, and how many the machine can do."""

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from benchmarks.speed.workload import Round, Workload

SIZE, PRODUCTS = 1024, 20


def flops_of(one_round: Round) -> float:
    """In the matrix products and convolutions that one step really computes."""
    cpu_attention = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    mapping = {cpu_attention: lambda q, k, v, *_, **__: sdpa_flop_count(q, k, v)}
    with FlopCounterMode(display=False, custom_mapping=mapping) as counter:
        steps = one_round()
    return counter.get_total_flops() / steps


def products(workload: Workload, device: torch.device, precision: str) -> Round:
    """Large matrix products. A step here is one operation."""
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    left, right, out = torch.randn(3, SIZE, SIZE, dtype=dtype, device=device)

    def one_round() -> int:
        for _ in range(PRODUCTS):
            torch.mm(left, right, out=out)
        return PRODUCTS * 2 * SIZE**3

    return one_round


WORK = {"products": products}
