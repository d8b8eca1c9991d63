// The ops on dense tensors whose signatures say all, or all that stand-ins cannot.
#include "devices/shapes/rules.hpp"
#include "devices/shapes/stand_ins.hpp"

namespace troupe::inference {

RuleRegistrations tensor_signatures() {
  return {
      {"Angle Real Imag ComplexAbs PopulationCount ApproximateEqual ClipByValue InvGrad "
       "ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad BesselI0 BesselI0e BesselI1 "
       "BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Dawsn "
       "Expint FresnelCos FresnelSin Spence Bucketize Cumsum Cumprod CumulativeLogsumexp Roll "
       "ReverseSequence MatrixBandPart CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 "
       "DebugIdentityV3 DataFormatDimMap DataFormatVecPermute InplaceAdd InplaceSub InplaceUpdate "
       "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin TensorScatterUpdate "
       "ScatterNdNonAliasingAdd TensorStridedSliceUpdate Dilation2DBackpropInput RandomShuffle "
       "StatelessShuffle IsotonicRegression DrawBoundingBoxesV2 AsString StringToNumber "
       "StringLength StringLower StringUpper StringStrip StringToHashBucket StringToHashBucketFast "
       "StringToHashBucketStrong RegexFullMatch RegexReplace StaticRegexFullMatch "
       "StaticRegexReplace EncodeBase64 DecodeBase64 DecodeCompressed DecodeJSONExample DecodeCSV "
       "UnicodeScript UnicodeTranscode Substr Dequantize FakeQuantWithMinMaxArgs "
       "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel "
       "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 "
       "QuantizeAndDequantizeV4 UniformQuantize UniformDequantize UniformRequantize "
       "UniformQuantizedClipByValue XlaSort XlaReducePrecision XlaDynamicUpdateSlice XlaScatter "
       "XlaSelectAndScatter CollectiveReduce CollectiveReduceV2 CollectiveReduceV3 "
       "CollectiveBcastSendV2 CollectiveAllToAllV2 CollectiveAllToAllV3",
       "[S] -> [S]"},
      {"Fill", "{S}, [] -> [S]"},
      {"Empty StridedSliceGrad RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal "
       "ParameterizedTruncatedNormal NonDeterministicInts StatelessRandomUniform "
       "StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
       "StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 StatelessRandomNormal "
       "StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2 "
       "StatelessParameterizedTruncatedNormal StatelessRandomBinomial StatelessRandomPoisson "
       "StatelessRandomGammaV2 StatelessRandomGammaV3",
       "{S} -> [S]"},
      {"StatefulStandardNormal", "[*], {S} -> [S]"},
      {"StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform StatefulUniformInt "
       "StatefulUniformFullInt StatefulRandomBinomial",
       "[*], [*], {S} -> [S]"},
      {"RandomGamma RandomPoisson RandomPoissonV2", "{S}, [P] -> [S P]"},
      {"Multinomial StatelessMultinomial", "[b ?], []<n> -> [b n]"},
      {"SobolSample", "[]<d>, []<n>, [] -> [n d]"},
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "[2] -> [1], [2], []"},
      {"StatelessRandomGetAlg L2Loss RequantizationRange XlaReplicaId", "-> []"},
      {"AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler "
       "LogUniformCandidateSampler ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
       "[b ?] -> [@num_sampled], [b @num_true], [@num_sampled]"},
      {"CollectiveBcastSend CollectiveBcastRecv CollectiveGather", "-> [@shape]"},

      {"Softmax LogSoftmax FFT IFFT", "[B n] -> [B n]"},
      {"SoftmaxCrossEntropyWithLogits", "[? ?], [? ?] -> [?], [? ?]",
       [](Context& c) {
         c.output(1).shape = broadcast_shapes(c.shape(0), c.shape(1));
         c.set(axes_before(c.output(1).shape, 1));
       }},
      {"SparseSoftmaxCrossEntropyWithLogits", "[b n], [b] -> [b], [b n]"},
      {"InTopK InTopKV2", "[b ?], [b] -> [b]"},
      {"NthElement", "[B ?], [] -> [B]"},
      {"LowerBound UpperBound", "[? ?], [b n] -> [b n]"},
      {"Bincount", "[*], []<n> -> [n]"},
      {"HistogramFixedWidth", "[*], [2], []<n> -> [n]"},
      {"CTCLoss CTCLossV2", "[t b c], [k ?], [k], [b] -> [b], [t b c]"},
      {"LSTMBlockCell", "[b ?], [? n] -> [b n]"},
      {"LSTMBlockCellGrad", "[b ?], [? n] -> [b n], [b ?], [n]", by_stand_ins},
      {"BlockLSTM BlockLSTMV2", "[*], [t b ?], [? n] -> [t b n]"},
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
      {"TridiagonalSolve", "[B 3 n], [B n k] -> [B n k]"},
      {"TridiagonalMatMul", "[*], [*], [*], [B n k] -> [B n k]"},
      {"Lu", "[B n n] -> [B n n], [B n]"},

      {"FFT2D IFFT2D", "[B m n] -> [B m n]"},
      {"FFT3D IFFT3D", "[B l m n] -> [B l m n]"},
      {"RFFT", "[B ?], [1] -> [B ?]", by_stand_ins},
      {"RFFT2D", "[B ? ?], [2] -> [B ? ?]", by_stand_ins},
      {"RFFT3D", "[B ? ? ?], [3] -> [B ? ? ?]", by_stand_ins},
      {"IRFFT", "[B ?], [1]<n> -> [B n]"},
      {"IRFFT2D", "[B ? ?], [2]<m n> -> [B m n]"},
      {"IRFFT3D", "[B ? ? ?], [3]<l m n> -> [B l m n]"},
      {"AudioSpectrogram", "[? c] -> [c ? ?]", by_stand_ins},
      {"Mfcc", "[c t ?], [] -> [c t @dct_coefficient_count]"},
      {"EncodeWav", "[? ?], [] -> []"},

      {"ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad "
       "ScaleAndTranslate ExtractGlimpse ExtractGlimpseV2",
       "[n ? ? c], [2]<h w> -> [n h w c]"},
      {"QuantizedResizeBilinear", "[n ? ? c], [2]<h w> -> [n h w c], []"},
      {"ResizeBilinearGrad ResizeBicubicGrad ScaleAndTranslateGrad CropAndResizeGradBoxes",
       "[*], [S] -> [S]"},
      {"ImageProjectiveTransformV2 ImageProjectiveTransformV3",
       "[n ? ? c], [*], [2]<h w> -> [n h w c]"},
      {"CropAndResize", "[? ? ? c], [n 4], [n], [2]<h w> -> [n h w c]"},
      {"CropAndResizeGradImage", "[*], [*], [*], {n h w c} -> [n h w c]"},
      {"RGBToHSV HSVToRGB", "[B 3] -> [B 3]"},
      {"AdjustContrast AdjustContrastv2 AdjustHue AdjustSaturation", "[B h w c] -> [B h w c]"},
      {"DrawBoundingBoxes", "[n h w c] -> [n h w c]"},
      {"EncodeJpeg", "[? ? ?] -> []"},
      {"EncodePng", "[B ? ? ?] -> [B]"},
      {"SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 "
       "StatelessSampleDistortedBoundingBox",
       "[3], [? ? 4] -> [3], [3], [1 1 4]"},
      {"CombinedNonMaxSuppression", "[n b ? 4], [n b ?] -> [n ? 4], [n ?], [n ?], [n]",
       by_stand_ins},
      {"FractionalAvgPool FractionalMaxPool", "[? ? ? ?] -> [? ? ? ?], [?]", by_stand_ins},
      {"FractionalAvgPoolGrad", "{n h w c} -> [n h w c]"},
      {"FusedPadConv2D", "[n ? ? ?], [4 2], [? ? ? c] -> [n ? ? c]", by_stand_ins},
      {"FusedResizeAndPadConv2D", "[n ? ? ?], [2], [4 2], [? ? ? c] -> [n ? ? c]", by_stand_ins},

      {"QuantizeV2 QuantizeDownAndShrinkRange Requantize QuantizedRelu QuantizedRelu6 "
       "QuantizedReluX QuantizedInstanceNorm",
       "[S] -> [S], []"},
      {"FakeQuantWithMinMaxVarsGradient", "[S], [S], [], [] -> [S], []"},
      {"FakeQuantWithMinMaxVarsPerChannelGradient", "[B c], [B c], [c], [c] -> [B c], [c]"},
      {"QuantizeAndDequantizeV4Grad", "[S], [S], [R], [R] -> [S], [R]"},
      {"UniformQuantizedDot UniformQuantizedDotHybrid", "[m k], [k n] -> [m n]"},
      {"Fingerprint", "[n *], [] -> [n ?]", by_stand_ins},
      {"UnicodeEncode", "[?], [?] -> [?]", by_stand_ins},
  };
}

}  // namespace troupe::inference
