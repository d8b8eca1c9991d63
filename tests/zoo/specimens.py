"""Models that stress different things. Each function gives a module, its function and inputs."""

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers, optimizers

SENTENCES = np.array([b"The quick, brown fox!", b"", "caf\u00e9 and the DOG".encode(), b"fox fox"])


def normal(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def tokens(*shape, words=20):
    """With zeros at the end of the first row, which a mask hides."""
    values = np.random.default_rng(2).integers(1, words, shape).astype("int32")
    values[0, shape[1] // 2 :] = 0
    return values


def serving(model, *inputs):
    model(*map(tf.constant, inputs))
    return model, model, inputs


def stack(x, *chain):
    return serving(keras.Sequential(chain), x)


def application(name, side=64):
    model = getattr(applications, name)(
        weights=None, include_top=False, input_shape=(side, side, 3), pooling="avg"
    )
    images = normal(2, side, side, 3) * 50
    # With the initial statistics, the signal dies out within a few blocks.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(normal(16, side, side, 3) * 50, training=True)
    return serving(model, images)


def transformer():
    words = keras.Input((12,), dtype="int32")
    x = layers.Embedding(20, 16, mask_zero=True)(words)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x, use_causal_mask=True))
    x = layers.RMSNormalization()(x + layers.GroupQueryAttention(4, 4, 2)(x, x))
    x = layers.Attention()([x, x]) + layers.AdditiveAttention()([x, x])
    return keras.Model(words, layers.Dense(4, "gelu")(layers.GlobalAveragePooling1D()(x)))


def recurrent():
    return keras.Sequential(
        [
            layers.Embedding(20, 8, mask_zero=True),
            layers.Bidirectional(layers.LSTM(6, return_sequences=True)),
            layers.GRU(5, return_sequences=True, go_backwards=True),
            layers.SimpleRNN(4),
        ]
    )


def segmenter():
    return keras.Sequential(
        [
            layers.ZeroPadding2D(1),
            layers.SeparableConv2D(8, 3, activation="swish"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.Conv2D(8, 3, padding="same", dilation_rate=2),
            layers.GroupNormalization(2),
            layers.PReLU(),
            layers.Conv2DTranspose(4, 3, 2, "same"),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.UpSampling2D(),
            layers.Cropping2D(2),
            layers.AveragePooling2D(4),
            layers.GlobalMaxPooling2D(),
        ]
    )


def volumes():
    return keras.Sequential(
        [
            layers.Conv3D(4, 3, padding="same", activation="selu"),
            layers.MaxPooling3D(2),
            layers.Conv3DTranspose(4, 2, 2, activation="softplus"),
            layers.UpSampling3D(),
            layers.AveragePooling3D(2),
            layers.GlobalAveragePooling3D(),
        ]
    )


def together(x, *branches):
    """Each branch on the same input, with an output of its own."""
    module = tf.Module()
    module.branches = branches
    return module, lambda x: [branch(x) for branch in branches], (x,)


def adapted(layer, data):
    layer.adapt(data)
    return layer


def text():
    modes = [{"output_sequence_length": 6}, {}, {"output_mode": "tf_idf", "ngrams": 2}]
    modes += [{"output_mode": "multi_hot", "split": "character"}, {"output_mode": "count"}]
    return together(
        SENTENCES, *(adapted(layers.TextVectorization(**mode), SENTENCES[:3]) for mode in modes)
    )


def categories():
    colours = ["red", "green", "blue"]
    return together(
        np.array([[b"red", b"pink"], [b"blue", b""]]),
        layers.StringLookup(vocabulary=colours, num_oov_indices=3),
        layers.StringLookup(vocabulary=colours, output_mode="multi_hot"),
        layers.Hashing(7),
        layers.Hashing(7, salt=[3, 4]),
        lambda x: layers.HashedCrossing(11)((x[:, 0], x[:, 1])),
    )


def numbers():
    return together(
        tokens(3, 4).astype("int64"),
        layers.IntegerLookup(vocabulary=[3, 9, 12, 17]),
        layers.StringLookup(vocabulary=list("abcdefgh"), invert=True),
        layers.Discretization([2.0, 8.5, 15.0], output_mode="one_hot"),
        layers.CategoryEncoding(20, output_mode="count"),
        adapted(layers.Normalization(), tokens(9, 4)),
        layers.Hashing(5),
    )


def images():
    kinds = ["bilinear", "nearest", "bicubic", "lanczos3"]
    return together(
        normal(2, 12, 10, 3),
        *(layers.Resizing(7, 15, kind) for kind in kinds),
        layers.Resizing(5, 5, antialias=True, crop_to_aspect_ratio=True),
        layers.CenterCrop(6, 6),
        layers.Rescaling(0.5, -1),
    )


def half_precision():
    policy = {"dtype": "mixed_float16"}
    return stack(
        normal(2, 8, 8, 3),
        layers.Conv2D(8, 3, activation="relu", **policy),
        layers.BatchNormalization(**policy),
        layers.Flatten(**policy),
        layers.Dense(4, **policy),
    )


def learning(model, x, optimizer=None):
    """Three steps in one call, which gives the losses and all that they have changed."""
    optimizer = optimizer or optimizers.SGD(0.1)
    model(x)
    optimizer.build(model.trainable_variables)
    module = tf.Module()
    module.state = [variable.value for variable in [*model.variables, *optimizer.variables]]

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.huber(1.0, model(x, training=True)[..., None]))
        # Softmax cancels the bias of attention's keys, so its gradient is nothing but rounding.
        weights = [w for w in model.trainable_variables if not w.path.endswith("key/bias")]
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    def train(x):
        return [tf.stack([step(x) for _ in range(3)]), *map(tf.identity, module.state)]

    return module, train, (x,)


def optimised(name, **options):
    model = keras.Sequential(
        [layers.Embedding(20, 4), layers.Flatten(), layers.Dropout(0.2), layers.Dense(3, "tanh")]
    )
    return learning(model, tokens(4, 3), getattr(optimizers, name)(**options))


APPLICATIONS = ["MobileNetV3Small", "EfficientNetB0", "DenseNet121", "ConvNeXtTiny"]
OPTIMIZERS = ["SGD", "RMSprop", "Adam", "AdamW", "Adadelta", "Adagrad", "Adamax", "Adafactor"]
OPTIMIZERS += ["Nadam", "Ftrl", "Lion", "Lamb", "Muon"]

SPECIMENS = {
    **{name: lambda name=name: application(name) for name in APPLICATIONS},
    "Xception": lambda: application("Xception", 71),
    "transformer": lambda: serving(transformer(), tokens(3, 12)),
    "recurrent": lambda: serving(recurrent(), tokens(3, 9)),
    "conv_lstm": lambda: stack(normal(2, 4, 6, 6, 2), layers.ConvLSTM2D(3, 3, padding="same")),
    "causal": lambda: stack(
        normal(2, 16, 3),
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="mish"),
        layers.DepthwiseConv1D(3, activation="hard_sigmoid"),
        layers.MaxPooling1D(),
        layers.TimeDistributed(layers.Dense(2, "softsign")),
        layers.UnitNormalization(),
    ),
    "segmenter": lambda: serving(segmenter(), normal(2, 8, 8, 3)),
    "volumes": lambda: serving(volumes(), normal(2, 4, 4, 4, 2)),
    "text": text,
    "categories": categories,
    "numbers": numbers,
    "images": images,
    "audio": lambda: stack(normal(2, 2000), layers.MelSpectrogram(256, 128, num_mel_bins=16)),
    "half_precision": half_precision,
    "train_transformer": lambda: learning(transformer(), tokens(3, 12)),
    "train_recurrent": lambda: learning(recurrent(), tokens(3, 9)),
    "train_segmenter": lambda: learning(segmenter(), normal(2, 8, 8, 3)),
    "train_volumes": lambda: learning(volumes(), normal(2, 4, 4, 4, 2)),
    **{name: lambda name=name: optimised(name) for name in OPTIMIZERS},
    "clipped_ema": lambda: optimised(
        "Adam", amsgrad=True, global_clipnorm=0.1, use_ema=True, gradient_accumulation_steps=2
    ),
}
