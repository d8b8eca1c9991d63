"""Times a TensorFlow model in OpenVINO, in float32, as `troupe bench model --json` does."""

from typing import Any

import openvino
import peer


def main() -> None:
    args = peer.parser_for(__doc__).parse_args()
    core = openvino.Core()
    model = core.read_model(args.model)
    # Known sizes let it choose its kernels once.
    if not args.requests:
        model.reshape({key: list(value.shape) for key, value in peer.read_inputs(args).items()})
    options = {
        "INFERENCE_NUM_THREADS": args.threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", options).create_infer_request()
    outputs = list(peer.files_of(args.output))

    def prepare(arrays: peer.Inputs) -> peer.Call:
        for key, value in arrays.items():
            request.set_tensor(key, openvino.Tensor(value))

        def call() -> list[Any]:
            request.infer(share_outputs=True)
            return [request.get_tensor(key).data for key in outputs]

        return call

    peer.report(median_us=peer.time_model(args, prepare))


if __name__ == "__main__":
    main()
