"""A model in eager PyTorch, and exported with fixed shapes to ONNX Runtime and OpenVINO."""

from collections.abc import Callable

import onnxruntime
import openvino
import torch

from .common import Row, Rows, Settings, checksum


class Wrapped(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.inner, self.call = inner, call
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.inner, *inputs)


def in_each_engine(s: Settings, name: str, model: torch.nn.Module, *inputs: torch.Tensor) -> Rows:
    if not s.wants(name):
        return
    path = s.converted / (name.replace("/", "_") + ".onnx")
    if not path.exists():
        torch.onnx.export(model, inputs, str(path), dynamo=True, verbose=False)
    with torch.inference_mode():
        expected = model(*inputs)
        yield Row(name, "torch", s.best_ns(lambda: model(*inputs)), checksum(expected))
    arrays = [x.contiguous().numpy() for x in inputs]

    def in_onnx_runtime() -> Row:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = s.threads
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        feed = {slot.name: x for slot, x in zip(session.get_inputs(), arrays)}
        assert abs(session.run(None, feed)[0] - expected.numpy()).max() < 1e-2
        return Row(name, "onnxruntime", s.best_ns(lambda: session.run(None, feed)))

    yield in_onnx_runtime()  # whose threads end with it
    hints = {
        "INFERENCE_NUM_THREADS": s.threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(path, "CPU", hints).create_infer_request()
    assert abs(request.infer(arrays)[0] - expected.numpy()).max() < 1e-2
    ns = s.best_ns(lambda: request.infer(arrays, share_inputs=True, share_outputs=True))
    yield Row(name, "openvino", ns)
