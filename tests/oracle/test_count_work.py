import keras
from count_work import work_of_inference, work_of_training
from keras import layers


def test_counts_convolutions_at_each_output_position():
    model = keras.Sequential(
        [
            keras.Input((9, 9, 2)),
            layers.Conv2D(4, 3, strides=2, use_bias=False),
            layers.BatchNormalization(),
            layers.DepthwiseConv2D(3),
        ]
    )
    assert work_of_inference(model) == {
        "multiply_adds": 16 * (9 * 2 * 4) + 4 * (9 * 4),
        "weight_bytes": 4 * (9 * 2 * 4 + 9 * 4 + 4),
    }


def test_counts_attention_and_each_step_of_a_recurrence():
    tokens = keras.Input((5,), dtype="int32")
    x = layers.Embedding(1000, 8)(tokens)
    x = layers.MultiHeadAttention(2, 3)(x, x)
    model = keras.Model(tokens, layers.Bidirectional(layers.LSTM(7))(x))
    attention = 5 * 4 * (8 * 6) + 2 * (5 * 5 * 6)
    recurrence = 2 * 5 * (8 + 7) * (4 * 7)
    work = work_of_inference(model)
    assert work["multiply_adds"] == attention + recurrence
    assert work["weight_bytes"] == 4 * (model.count_params() - (1000 - 5) * 8)


def test_training_needs_no_gradient_of_the_data():
    model = keras.Sequential([keras.Input((10,)), layers.Dense(5), layers.Dense(2)])
    assert work_of_training(model, batch=3)["multiply_adds"] == 3 * (2 * 50 + 3 * 10)
