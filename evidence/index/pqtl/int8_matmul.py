"""An int8 matrix product, several times faster than float32 on recent CPUs."""

import os
from functools import cache
from typing import Any

from evidence.typing import Ints

# ONNX's encoding (IR version 8, operator set 13) of this graph, as `onnx.parser.parse_model` gives it:
#     product (uint8[M,K] a, int8[K,N] b) => (int32[M,N] c) { c = MatMulInteger(a, b) }
_GRAPH = bytes.fromhex(
    "08083a6a0a1a0a01610a0162120163220d4d61744d756c496e74656765723a00120770726f647563745a150a016112100a0e"
    "0802120a0a0312014d0a0312014b5a150a016212100a0e0803120a0a0312014b0a0312014e62150a016312100a0e0806120a"
    "0a0312014d0a0312014e42040a00100d"
)


def multiply_int8(left: Ints, right: Ints) -> Ints:
    """`left @ right` as int32, exactly, for uint8 `left` under 128 and int8 `right`.

    Larger values could saturate the 16-bit partial sums that AVX2 uses. The shared dimension must be under
    131,072, or the result could overflow.
    """
    return _get_session().run(None, {"a": left, "b": right})[0]


@cache
def _get_session() -> Any:
    # ONNX Runtime reports its use to its maker unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(_GRAPH, options, providers=["CPUExecutionProvider"])
