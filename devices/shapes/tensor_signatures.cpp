// The ops on dense tensors whose signatures say all, or nearly all.
#include <bit>

#include "devices/shapes/rules.hpp"
#include "devices/shapes/stand_ins.hpp"

namespace troupe::inference {
namespace {

void keep_rank(Context& c) {
  c.set(of_rank(rank_of(c.shape(0))));
}

/// Where Reshape takes -1 for a size that it works out, Fill takes none.
void refuse_open_sizes(Context& c) {
  if (c.input(0).listed.dims) return;
  for (const std::int64_t size : c.ints(0).value_or(Ints{}))
    require(size >= 0, "a size cannot be {}", size);
}

void merge_sequence_batch(Context& c) {
  const auto axis = c.attribute<std::int64_t>("batch_dim");
  const std::int64_t batch = merge_sizes(size_along(c.shape(0), axis), size_along(c.shape(1), 0));
  c.set(with_size(c.shape(0), axis, batch));
}

void cross_entropy_partly(Context& c) {
  const auto operand = [&](int i) { return c.shape(i).dims ? c.shape(i) : of_rank(2); };
  c.output(1).shape = {with_rank(broadcast_shapes(operand(0), operand(1)), 2)};
  c.set(axes_before(c.output(1).shape, 1));
}

void limit_detections(Context& c) {
  if (!c.attribute<bool>("pad_per_class")) return;
  const std::int64_t most =
      multiply_sizes(c.integer(2).value_or(unknown), size_along(c.shape(1), 2));
  for (int i = 0; i < 3; ++i) {
    PartialShape& shape = c.output(i).shape;
    shape = with_size(shape, 1, std::min(size_along(shape, 1), most));
  }
}

void ranges_along_axis(Context& c) {
  const auto axis = c.attribute<std::int64_t>("axis");
  if (axis == -1) return;
  const std::int64_t count = merge_sizes(size_along(c.shape(0), axis), c.dims(1, 1).front());
  // A single range comes back as a scalar.
  if (count != 1)
    c.output(1).shape = c.output(2).shape = count < 0 ? PartialShape{} : PartialShape{Ints{count}};
}

void halve_spectrum(Context& c) {
  const std::int64_t length = size_along(c.output().shape, -1);
  if (length > 0) c.set(with_size(c.output().shape, -1, (length / 2) + 1));
}

void spectrogram_partly(Context& c) {
  const auto window = c.attribute<std::int64_t>("window_size");
  const auto stride = c.attribute<std::int64_t>("stride");
  require(window > 1 && window <= INT32_MAX && stride > 0, "a window of {} cannot slide by {}",
          window, stride);
  std::int64_t frames = size_along(c.shape(0), 0);
  if (frames >= 0) frames = frames < window ? 0 : ((frames - window) / stride) + 1;
  const auto bins =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window)) / 2) + 1;
  c.set({Ints{size_along(c.shape(0), 1), frames, bins}});
}

void lstm_peephole_gradients(Context& c) {
  for (int i = 2; i < 5; ++i) c.output(i).shape = {c.dims(i + 2, 1)};
}

}  // namespace

RuleRegistrations tensor_signatures() {
  return {
      {"Angle Real Imag ComplexAbs PopulationCount ClipByValue InvGrad "
       "ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad BesselI0 BesselI0e BesselI1 "
       "BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Dawsn "
       "Expint FresnelCos FresnelSin Spence Bucketize Cumsum Cumprod CumulativeLogsumexp "
       "MatrixBandPart CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 "
       "DebugIdentityV3 DataFormatDimMap DataFormatVecPermute InplaceAdd InplaceSub InplaceUpdate "
       "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin TensorScatterUpdate "
       "ScatterNdNonAliasingAdd TensorStridedSliceUpdate Dilation2DBackpropInput RandomShuffle "
       "StatelessShuffle IsotonicRegression DrawBoundingBoxesV2 AsString StringToNumber "
       "StringLength StringLower StringUpper StringStrip StringToHashBucket StringToHashBucketFast "
       "StringToHashBucketStrong StaticRegexFullMatch "
       "StaticRegexReplace EncodeBase64 DecodeBase64 DecodeCompressed DecodeJSONExample DecodeCSV "
       "UnicodeScript UnicodeTranscode Dequantize FakeQuantWithMinMaxArgs "
       "FakeQuantWithMinMaxArgsGradient "
       "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 "
       "QuantizeAndDequantizeV4 UniformQuantize UniformDequantize UniformRequantize "
       "UniformQuantizedClipByValue XlaSort XlaReducePrecision XlaDynamicUpdateSlice XlaScatter "
       "XlaSelectAndScatter CollectiveReduce CollectiveReduceV2 CollectiveReduceV3 "
       "CollectiveBcastSendV2 CollectiveAllToAllV2 CollectiveAllToAllV3",
       "[S] -> [S]"},
      {"ApproximateEqual", "[S], [S] -> [S]"},
      {"RegexFullMatch RegexReplace", "[S], [] -> [S]"},
      {"Roll", "[S], [A], [A] -> [S]"},
      {"ReverseSequence", "[S], [?] -> [S]", merge_sequence_batch},
      {"Fill", "{S}, [] -> [S]", refuse_open_sizes},
      {"StatelessRandomUniform StatelessRandomUniformInt StatelessRandomUniformFullInt "
       "StatelessRandomNormal StatelessTruncatedNormal StatelessParameterizedTruncatedNormal "
       "StatelessRandomBinomial StatelessRandomPoisson StatelessRandomGammaV2",
       "{S}, [2] -> [S]"},
      {"Empty StridedSliceGrad RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal "
       "ParameterizedTruncatedNormal NonDeterministicInts "
       "StatelessRandomUniformV2 StatelessRandomUniformIntV2 "
       "StatelessRandomUniformFullIntV2 "
       "StatelessRandomNormalV2 StatelessTruncatedNormalV2 "
       ""
       "StatelessRandomGammaV3",
       "{S} -> [S]"},
      {"StatefulStandardNormal", "[*], {S} -> [S]"},
      {"StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformInt "
       "StatefulUniformFullInt StatefulRandomBinomial",
       "[*], [*], {S} -> [S]"},
      {"RandomGamma RandomPoisson RandomPoissonV2", "{S}, [P] -> [S P]"},
      {"Multinomial StatelessMultinomial", "[b ?], []<n> -> [b n]"},
      {"SobolSample", "[]<d>, []<n>, [] -> [n d]"},
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "[2] -> [1], [2], []"},
      {"StatelessRandomGetAlg L2Loss RequantizationRange XlaReplicaId CollectiveAssignGroupV2",
       "-> []"},
      {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
       "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
       "[b ?] -> [@num_sampled], [b @num_true], [@num_sampled]"},
      {"CollectiveBcastSend CollectiveBcastRecv CollectiveGather", "-> [@shape]"},

      {"Softmax LogSoftmax FFT IFFT", "[B n] -> [B n]"},
      {"SoftmaxCrossEntropyWithLogits", "", cross_entropy_partly},
      {"SparseSoftmaxCrossEntropyWithLogits", "[b n], [b] -> [b], [b n]"},
      {"InTopK InTopKV2", "[b ?], [b] -> [b]"},
      {"NthElement", "[B ?], [] -> [B]"},
      {"LowerBound UpperBound", "[? ?], [S] -> [S]"},
      {"Bincount", "[*], []<n> -> [n]"},
      {"HistogramFixedWidth", "[*], [2], []<n> -> [n]"},
      {"CTCLoss CTCLossV2", "[t b c], [k ?], [k], [b] -> [b], [t b c]"},
      {"LSTMBlockCell", "[b ?], [? n] -> [b n]"},
      {"LSTMBlockCellGrad", "[b ?], [? n] -> [b n], [b 4n], [*]", lstm_peephole_gradients},
      {"BlockLSTM BlockLSTMV2", "[*], [t b ?], [*], [*], [*], [*], [*], [*], [4n] -> [t b n]"},
      {"BlockLSTMGrad BlockLSTMGradV2",
       "[*], [t b i], [c d], [e f], [g h], [j], [k], [l], [m] -> "
       "[t b i], [c d], [e f], [g h], [j], [k], [l], [m]"},
      {"GRUBlockCell", "[b ?], [? n] -> [b n]"},
      {"GRUBlockCellGrad", "[b i], [? n], [? m] -> [b i], [b n], [b n], [b m]"},

      {"Cholesky CholeskyGrad MatrixInverse MatrixExponential MatrixLogarithm MatrixSquareRoot",
       "[B n n] -> [B n n]"},
      {"MatrixDeterminant LogMatrixDeterminant", "[B n n] -> [B]"},
      {"MatrixSolve", "[B n n], [B n k] -> [B n k]"},
      {"MatrixSolveLs", "[B m n], [B m k] -> [B n k]"},
      {"TridiagonalSolve", "[* 3 ?], [B n k] -> [B n k]"},
      {"TridiagonalMatMul", "[*], [*], [*], [B n k] -> [B n k]"},
      {"Eig SelfAdjointEigV2", "[B n n] -> [B n], [*]", by_stand_ins},
      {"Qr Svd", "[* ? ?]", by_stand_ins},
      {"Lu", "[B n n] -> [B n n], [B n]"},

      {"FFT2D IFFT2D", "[B m n] -> [B m n]"},
      {"FFT3D IFFT3D", "[B l m n] -> [B l m n]"},
      {"RFFT", "[B ?], [1]<n> -> [B n]", halve_spectrum},
      {"RFFT2D", "[B ? ?], [2]<m n> -> [B m n]", halve_spectrum},
      {"RFFT3D", "[B ? ? ?], [3]<l m n> -> [B l m n]", halve_spectrum},
      {"IRFFT", "[B ?], [1]<n> -> [B n]"},
      {"IRFFT2D", "[B ? ?], [2]<m n> -> [B m n]"},
      {"IRFFT3D", "[B ? ? ?], [3]<l m n> -> [B l m n]"},
      {"AudioSpectrogram", "[? c] -> [c ? ?]", spectrogram_partly},
      {"Mfcc", "[c t ?], [] -> [c t @dct_coefficient_count]"},
      {"EncodeWav", "[? ?], [] -> []"},

      {"ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad "
       "ScaleAndTranslate",
       "[n ? ? c], [2]<h w> -> [n h w c]"},
      {"QuantizedResizeBilinear", "[n ? ? c], [2]<h w> -> [n h w c], []"},
      {"ResizeBilinearGrad ResizeBicubicGrad ScaleAndTranslateGrad", "[*], [S] -> [S]"},
      {"ImageProjectiveTransformV2 ImageProjectiveTransformV3",
       "[n ? ? c], [*], [2]<h w> -> [n h w c]"},
      {"CropAndResize", "[? ? ? c], [n 4], [n], [2]<h w> -> [n h w c]"},
      {"ExtractGlimpse ExtractGlimpseV2", "[n ? ? c], [2]<h w>, [n 2] -> [n h w c]"},
      {"CropAndResizeGradBoxes", "[*], [*], [S] -> [S]"},
      {"CropAndResizeGradImage", "[*], [*], [*], {n h w c} -> [n h w c]"},
      {"RGBToHSV HSVToRGB", "[B 3] -> [B 3]"},
      {"AdjustContrast AdjustHue AdjustSaturation", "[B h w c] -> [B h w c]"},
      {"AdjustContrastv2", "[B h w c], [] -> [B h w c]"},
      {"DrawBoundingBoxes", "[S], [? ? 4] -> [S]"},
      {"EncodeJpeg", "[? ? ?] -> []"},
      {"EncodePng", "[B ? ? ?] -> [B]"},
      {"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 "
       "StatelessSampleDistortedBoundingBox",
       "[3], [? ? 4] -> [3], [3], [1 1 4]"},
      {"CombinedNonMaxSuppression", "[n ? ? 4], [? ? ?], [], []<k> -> [n k 4], [n k], [n k], [n]",
       limit_detections},
      {"FractionalAvgPool FractionalMaxPool", "[? ? ? ?] -> [? ? ? ?], [?]", by_stand_ins},
      {"FractionalAvgPoolGrad", "{n h w c} -> [n h w c]"},
      {"FusedPadConv2D", "[n ? ? ?], [4 2], [? ? ? c] -> [n ? ? c]", by_stand_ins},
      {"FusedResizeAndPadConv2D", "[n ? ? ?], [2], [4 2], [? ? ? c] -> [n ? ? c]", by_stand_ins},

      {"QuantizeDownAndShrinkRange Requantize QuantizedRelu QuantizedRelu6 "
       "QuantizedReluX QuantizedInstanceNorm",
       "[S] -> [S], []"},
      {"QuantizeV2", "[S] -> [S], []", ranges_along_axis},
      {"FakeQuantWithMinMaxVars", "[S], [], [] -> [S]"},
      {"FakeQuantWithMinMaxVarsPerChannel", "[B c], [?], [?] -> [B c]"},
      {"FakeQuantWithMinMaxVarsGradient", "[S], [S], [], [] -> [S], []"},
      {"FakeQuantWithMinMaxVarsPerChannelGradient", "[B c], [B c], [c], [c] -> [B c], [c]"},
      {"QuantizeAndDequantizeV4Grad", "[S], [S], [R], [R] -> [S], [R]"},
      {"UniformQuantizedDot UniformQuantizedDotHybrid", "[m k], [k n] -> [m n]"},
      {"Fingerprint", "[n *], [] -> [n ?]", by_stand_ins},
      {"UnicodeEncode", "[?], [?] -> [?]", by_stand_ins},

      {"Conv UniformQuantizedConvolution UniformQuantizedConvolutionHybrid XlaPad XlaDynamicSlice",
       "",
       [](Context& c) {
         keep_rank(c);
         by_stand_ins(c);
       }},
      {"XlaConv XlaConvV2", "", keep_rank},
      {"XlaKeyValueSort", "", forward_inputs},
      {"XlaRngBitGenerator", "[*], [K], {S} -> [K], [S]"},
  };
}

}  // namespace troupe::inference
