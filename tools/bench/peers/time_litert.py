"""Times a converted model in LiteRT, with XNNPACK, as `troupe bench model --json` does."""

from typing import Any

import peer
from ai_edge_litert.interpreter import Interpreter


def main() -> None:
    args = peer.parser_for(__doc__).parse_args()
    interpreter = Interpreter(model_path=str(args.model), num_threads=args.threads)
    signature = interpreter.get_signature_runner(args.signature)
    inputs = {key: each["index"] for key, each in signature.get_input_details().items()}
    outputs = [signature.get_output_details()[key]["index"] for key in peer.files_of(args.output)]
    # The interpreter cannot be resized while a runner refers to it.
    del signature
    shapes: dict[str, Any] = {}

    def prepare(arrays: peer.Inputs) -> peer.Call:
        wanted = {key: value.shape for key, value in arrays.items()}

        def call() -> list[Any]:
            if shapes != wanted:
                shapes.update(wanted)
                for key, shape in wanted.items():
                    interpreter.resize_tensor_input(inputs[key], shape)
                interpreter.allocate_tensors()
            for key, value in arrays.items():
                interpreter.set_tensor(inputs[key], value)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in outputs]

        return call

    peer.report(median_us=peer.time_model(args, prepare))


if __name__ == "__main__":
    main()
