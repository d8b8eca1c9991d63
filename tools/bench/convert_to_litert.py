"""Converts a case's SavedModel for LiteRT, in float32 and with its built-in ops only."""

import argparse
from pathlib import Path

import tensorflow as tf
from cases import Case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    case = Case.read(args.case)
    converter = tf.lite.TFLiteConverter.from_saved_model(
        str(case.model), signature_keys=[case.signature], tags=set(case.tags)
    )
    args.output.write_bytes(converter.convert())


if __name__ == "__main__":
    main()
