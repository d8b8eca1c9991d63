{"",
 "Abort AccumulatorApplyGradient AccumulatorSetGlobalStep AssignVariableXlaConcatND Attr "
 "AttrBool AttrBoolList AttrDefault AttrEmptyListDefault AttrEnum AttrEnumList AttrFloat "
 "AttrListDefault AttrListMin AttrListTypeDefault AttrMin AttrPartialShape AttrPartialShapeList "
 "AttrShape AttrShapeList AttrTypeDefault BarrierClose BarrierInsertMany "
 "BoostedTreesCreateEnsemble BoostedTreesCreateQuantileStreamResource "
 "BoostedTreesDeserializeEnsemble BoostedTreesQuantileStreamResourceAddSummaries "
 "BoostedTreesQuantileStreamResourceDeserialize BoostedTreesQuantileStreamResourceFlush "
 "BoostedTreesUpdateEnsemble BoostedTreesUpdateEnsembleV2 CalibrationStatisticsSaver "
 "CloseSummaryWriter ConfigureTPUEmbedding ConnectTPUEmbeddingHosts ConstructionFails "
 "ConsumeMutexLock CreateSummaryDbWriter CreateSummaryFileWriter DTensorSetGlobalTPUArray "
 "DatasetToTFRecord DefaultAttrs DeleteIterator DeleteMemoryCache DeleteMultiDeviceIterator "
 "DeleteRandomSeedGenerator DeleteRpcFutureResource DeleteSeedGenerator DeleteSessionTensor "
 "DeserializeIterator DistributedSave DumpTensor DynamicEnqueueTPUEmbeddingArbitraryTensorBatch "
 "DynamicEnqueueTPUEmbeddingRaggedTensorBatch EnqueueTPUEmbeddingArbitraryTensorBatch "
 "EnqueueTPUEmbeddingBatch EnqueueTPUEmbeddingIntegerBatch EnqueueTPUEmbeddingRaggedTensorBatch "
 "EnqueueTPUEmbeddingSparseBatch EnqueueTPUEmbeddingSparseTensorBatch "
 "ExperimentalDatasetToTFRecord FileSystemSetConfiguration FinalizeTPUEmbedding FloatInput "
 "FlushSummaryWriter FuncAttr FuncListAttr ImportEvent InPolymorphicTwice InfeedEnqueue "
 "InfeedEnqueuePrelinearizedBuffer InfeedEnqueueTuple InitializeTableFromDataset IntInput "
 "IntInputFloatInput ListInput LoadAllTPUEmbeddingParameters LoadTPUEmbeddingADAMParameters "
 "LoadTPUEmbeddingAdadeltaParameters LoadTPUEmbeddingAdagradMomentumParameters "
 "LoadTPUEmbeddingAdagradParameters LoadTPUEmbeddingCenteredRMSPropParameters "
 "LoadTPUEmbeddingFTRLParameters LoadTPUEmbeddingFrequencyEstimatorParameters "
 "LoadTPUEmbeddingMDLAdagradLightParameters LoadTPUEmbeddingMomentumParameters "
 "LoadTPUEmbeddingProximalAdagradParameters LoadTPUEmbeddingProximalYogiParameters "
 "LoadTPUEmbeddingRMSPropParameters LoadTPUEmbeddingStochasticGradientDescentParameters "
 "MakeIterator MapClear MapStage MergeV2Checkpoints NInPolymorphicTwice NInTwice "
 "NInTwoTypeVariables NIntsIn NPolymorphicIn NPolymorphicRestrictIn NegTrain None Old "
 "OpWithFutureDefaultAttr OrderedMapClear OrderedMapStage OutfeedEnqueue OutfeedEnqueueTuple "
 "QueueClose QueueCloseV2 QueueEnqueue QueueEnqueueMany QueueEnqueueManyV2 QueueEnqueueV2 "
 "ReaderReset ReaderResetV2 ReaderRestoreState ReaderRestoreStateV2 RefIn RefInputFloatInput "
 "RefInputIntInput ReservedAttr ReservedInput ResourceAccumulatorApplyGradient "
 "ResourceAccumulatorSetGlobalStep ResourceCreateOp ResourceUsingOp RpcServerRegister "
 "RpcServerStart Save SaveDataset SaveSlices SaveV2 SdcaShrinkL1 SendTPUEmbeddingGradients "
 "ShutdownDistributedTPU SleepOp SparseAccumulatorApplyGradient StackClose StackCloseV2 Stage "
 "StageClear StatsAggregatorSetSummaryWriter StoreMinibatchStatisticsInFdo StringListAttr "
 "SyncDevice TPUCompileSucceededAssert TPUReplicateMetadata TPUReshardVariables TensorArrayClose"
 " TwoFloatInputs TwoIntInputs TwoRefsIn TypeList TypeListRestrict TypeListTwice "
 "UpdateTaskIdAndGlobalCoreArray WriteAudioSummary WriteFile WriteGraphSummary "
 "WriteHistogramSummary WriteImageSummary WriteRawProtoSummary WriteScalarSummary WriteSummary "
 "XlaSend XlaSendTPUEmbeddingGradients XlaSendTPUEmbeddingGradientsV2 XlaSendToHost "
 "_DeviceRetval _HostSend _NcclBroadcastSend _NcclReduceSend _Retval _Send _SetGlobalTPUArray "
 "_ShutdownDistributedTPU _XlaSendFromHost _XlaSendFromHostV2"},
{"y: &T",
 "RefOut RefSelect"},
{"y: &float32, y: float32",
 "RefOutputFloatOutput"},
{"y: &int32",
 "RefOutput"},
{"y: &string",
 "Barrier ConditionalAccumulator FIFOQueue FakeQueue FixedLengthRecordReader IdentityReader "
 "LMDBReader MutableDenseHashTable PaddingFIFOQueue PriorityQueue RandomShuffleQueue "
 "SparseConditionalAccumulator Stack TFRecordReader TensorArray TensorArrayGrad TextLineReader "
 "WholeFileReader"},
{"y: DstT",
 "RiscBitcast RiscCast RiscCondition _HostCast"},
{"y: N*T",
 "NPolymorphicOut NPolymorphicRestrictOut ReadVariableXlaSplitND XlaSplitND _ListToArray "
 "_ScopedAllocatorSplit"},
{"y: N*T; T = bool, N = 2",
 "NPolymorphicOutDefault"},
{"y: N*float32",
 "XlaSparseDenseMatmulGradWithCsrInput"},
{"y: N*int32",
 "NIntsOut"},
{"y: N*int32; N = 3",
 "NIntsOutDefault"},
{"y: N*resource",
 "_VarHandlesOp"},
{"y: NumTables*float32, y: NumTables*float32, y: NumTables*float32, y: NumTables*float32, y: "
 "NumTables*float32, y: NumTables*float32, y: NumTables*float32, y: NumTables*float32",
 "RetrieveAllTPUEmbeddingParameters"},
{"y: S",
 "CudnnRNNParamsSize"},
{"y: T",
 "AllToAll BatchMatrixBandPart BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag Binary "
 "CheckPinned CollectivePermute CopyOp CopyToMesh CopyToMeshGrad CrossReplicaSum "
 "CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 DTensorAllGather DTensorAllReduce "
 "DTensorAllScatter DTensorAllToAll DTensorReduceScatter NcclAllReduce NcclBroadcast NcclReduce "
 "OutT Polymorphic PolymorphicOut RandomCrop Relayout RelayoutLike Restrict RiscAbs RiscAdd "
 "RiscBinaryArithmetic RiscBroadcast RiscCeil RiscCholesky RiscConcat RiscConv RiscCos RiscDiv "
 "RiscDot RiscExp RiscFloor RiscLog RiscMax RiscMin RiscMul RiscNeg RiscPad RiscPool RiscPow "
 "RiscReduce RiscRem RiscReshape RiscReverse RiscScatter RiscSign RiscSlice RiscSort RiscSqueeze"
 " RiscSub RiscTranspose RiscTriangularSolve RiscUnary SleepIdentityOp SparseMatrixMatMul "
 "StackPush TPUPartitionedInput TPUPartitionedInputV2 TPUReplicatedInput TestAttr Unary Unbatch "
 "UnbatchGrad XlaAllReduce XlaClusterOutput XlaConcatND XlaReduceScatter XlaSpmdFullToShardShape"
 " XlaSpmdShardToFullShape _Arg _DeviceArg _EagerConst _FusedConv2D _FusedConv3D "
 "_FusedDepthwiseConv2dNative _FusedMatMul _MklBatchMatMul _MklBatchMatMulV2 "
 "_MklConjugateTranspose _MklEinsum _MklFusedBatchMatMulV2 _MklFusedInstanceNorm _MklFusedMish "
 "_MklLayerNorm _MklMatMul _MklNativeAvgPool _MklNativeAvgPool3D _MklNativeAvgPool3DGrad "
 "_MklNativeAvgPoolGrad _MklNativeConv2D _MklNativeConv2DBackpropFilter "
 "_MklNativeConv2DBackpropInput _MklNativeConv2DWithBias _MklNativeConv3D "
 "_MklNativeConv3DBackpropFilterV2 _MklNativeConv3DBackpropInputV2 "
 "_MklNativeDepthwiseConv2dNative _MklNativeDepthwiseConv2dNativeBackpropFilter "
 "_MklNativeDepthwiseConv2dNativeBackpropInput _MklNativeFusedConv2D _MklNativeFusedConv3D "
 "_MklNativeFusedDepthwiseConv2dNative _MklNativeFusedMatMul _MklNativePadWithConv2D "
 "_MklNativePadWithFusedConv2D _MklNativeSparseMatrixMatMul _MklTranspose _NcclBroadcastRecv "
 "_NcclReduceRecv _ParallelConcatUpdate _ScopedAllocator _ScopedAllocatorConcat "
 "_UnaryOpsComposition _XlaMerge __MklDummyConv2DWithBias __MklDummyPadWithConv2D"},
{"y: T, y: T",
 "_MklNativeConv2DBackpropFilterWithBias __MklDummyConv2DBackpropFilterWithBias"},
{"y: T, y: T, y: T, y: T",
 "CudnnRNN CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3"},
{"y: T, y: T, y: T, y: T, y: T",
 "_MklNativeFusedBatchNorm _MklNativeFusedBatchNormGrad"},
{"y: T, y: T, y: T, y: T, y: T, y: uint8, y: uint8, y: uint8, y: uint8, y: uint8",
 "_MklFusedBatchNorm _MklFusedBatchNormGrad"},
{"y: T, y: T, y: T, y: T, y: int8",
 "CudnnRNNV2 CudnnRNNV3"},
{"y: T, y: T, y: uint8, y: uint8",
 "_MklConv2D _MklConv2DBackpropFilterWithBias _MklConv2DWithBias _MklConv3D "
 "_MklDepthwiseConv2dNative _MklFusedConv2D _MklFusedDepthwiseConv2dNative _MklPadWithConv2D "
 "_MklPadWithFusedConv2D __MklDummyPadWithFusedConv2D"},
{"y: T, y: U, y: U, y: U, y: U",
 "_MklNativeFusedBatchNormGradV2 _MklNativeFusedBatchNormGradV3 _MklNativeFusedBatchNormV2"},
{"y: T, y: U, y: U, y: U, y: U, y: U",
 "_FusedBatchNormEx _MklNativeFusedBatchNormEx _MklNativeFusedBatchNormV3"},
{"y: T, y: U, y: U, y: U, y: U, y: U, y: uint8, y: uint8, y: uint8, y: uint8, y: uint8, y: uint8",
 "_MklFusedBatchNormEx _MklFusedBatchNormV3"},
{"y: T, y: U, y: U, y: U, y: U, y: num_side_inputs*T; num_side_inputs = 0",
 "_FusedBatchNormGradEx"},
{"y: T, y: U, y: U, y: U, y: U, y: uint8, y: uint8, y: uint8, y: uint8, y: uint8",
 "_MklFusedBatchNormGradV2 _MklFusedBatchNormGradV3 _MklFusedBatchNormV2"},
{"y: T, y: float32, y: float32",
 "QuantizedConcatV2 _MklQuantizeV2 _MklQuantizedAvgPool _MklQuantizedConcatV2 "
 "_MklQuantizedMaxPool _QuantizedMaxPool3D"},
{"y: T, y: uint8",
 "_MklAvgPool _MklAvgPool3D _MklAvgPool3DGrad _MklAvgPoolGrad _MklConcat _MklConcatV2 "
 "_MklConv2DBackpropFilter _MklConv2DBackpropInput _MklConv3DBackpropFilterV2 "
 "_MklConv3DBackpropInputV2 _MklDepthwiseConv2dNativeBackpropFilter "
 "_MklDepthwiseConv2dNativeBackpropInput _MklFusedMatMul _MklNativeMaxPool3D _MklTanh "
 "_MklTanhGrad"},
{"y: T, y: uint8, y: uint8, y: uint8",
 "_MklMaxPool3D"},
{"y: T, y: uint8, y: uint8, y: uint8; T = float32",
 "_MklMaxPool"},
{"y: T, y: uint8; T = float32",
 "_MklElu _MklEluGrad _MklLeakyRelu _MklLeakyReluGrad _MklMaxPool3DGrad _MklMaxPoolGrad "
 "_MklNativeMaxPool _MklRelu _MklRelu6 _MklRelu6Grad _MklReluGrad"},
{"y: T...",
 "For ListOutput OutTypeList RiscWhile TPUAnnotateTensorsWithDynamicShape "
 "TPUCopyWithDynamicShape _While"},
{"y: T..., y: int64, y: int64",
 "Batch"},
{"y: T; T = float32",
 "_MklNativeMaxPool3DGrad _MklNativeMaxPoolGrad _MklSoftmax _MklSwish"},
{"y: T; T = string",
 "PolymorphicDefaultOut"},
{"y: Tcomplex; Tcomplex = complex64",
 "RiscFft"},
{"y: Tcomponents...",
 "CompositeTensorVariantToComponents"},
{"y: Tdevice_outputs..., y: Thost_outputs...; Tdevice_outputs = []",
 "_FusedQuantizedConv2D _FusedQuantizedDepthwiseConv2D"},
{"y: Tdevice_outputs..., y: Thost_outputs...; Tdevice_outputs = [], Thost_outputs = []",
 "_QuantizedMatMul"},
{"y: Tout",
 "StochasticCastToInt"},
{"y: Tout...",
 "BatchFunction EagerPyFunc PyFunc PyFuncStateless RemoteCall RpcGetValue SymbolicGradient "
 "TPUPartitionedCall XlaCallModule _If"},
{"y: Tout; Tout = float32",
 "RiscImag RiscReal"},
{"y: Toutput",
 "QuantizedMatMulWithBiasAndDequantize XlaRecvFromHost _MklQuantizedMatMulWithBiasAndDequantize"},
{"y: Toutput, y: float32, y: float32; Toutput = qint32",
 "QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu _MklQuantizedMatMulWithBias "
 "_MklQuantizedMatMulWithBiasAndRelu"},
{"y: Toutput, y: float32, y: float32; Toutput = quint8",
 "QuantizedMatMulWithBiasAndReluAndRequantize QuantizedMatMulWithBiasAndRequantize "
 "_MklQuantizedMatMulWithBiasAndReluAndRequantize _MklQuantizedMatMulWithBiasAndRequantize"},
{"y: Toutputs...",
 "MlirPassthroughOp XlaHostCompute _XlaHostComputeMlir _XlaRecvAtHost _XlaRecvAtHostV2"},
{"y: Tparams",
 "RiscGather"},
{"y: Tresults...",
 "TPUExecute TPUExecuteAndUpdateVariables XlaLaunch XlaLaunchV2 _XlaRun"},
{"y: bfloat16",
 "XlaDequantize"},
{"y: bool",
 "BoostedTreesCenterBias IsBoostedTreesEnsembleInitialized "
 "IsBoostedTreesQuantileStreamResourceInitialized IsResourceHandleRefCounting "
 "IsTPUEmbeddingInitialized IsTensorFloat32Enabled QueueIsClosed QueueIsClosedV2 "
 "ResourceInitializedOp RiscBinaryComparison RiscIsFinite RiscLogicalAnd RiscLogicalNot "
 "RiscLogicalOr ShutdownTPUSystem TensorMapHasKey"},
{"y: complex64",
 "BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D"},
{"y: component_types...",
 "QueueDequeue QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2 "
 "QueueDequeueV2"},
{"y: dt",
 "Restore RestoreSlice"},
{"y: dtype",
 "AccumulatorTakeGradient GetSessionTensor HostConst ImmutableConst InfeedDequeue OutfeedDequeue"
 " OutfeedDequeueV2 ResourceAccumulatorTakeGradient TensorArrayGather TensorArrayPack "
 "TensorArrayRead XlaCustomCall XlaRecv _ParallelConcatStart"},
{"y: dtype, y: int64",
 "TensorArrayConcat"},
{"y: dtype; dtype = float32",
 "_MklDequantize"},
{"y: dtypes...",
 "DTensorRestoreV2 InfeedDequeueTuple MapPeek MapUnstage OrderedMapPeek OrderedMapUnstage "
 "OutfeedDequeueTuple OutfeedDequeueTupleV2 RestoreV2 StagePeek Unstage _ReadVariablesOp"},
{"y: elem_type",
 "StackPop"},
{"y: float32",
 "A B BoostedTreesAggregateStats BoostedTreesMakeStatsSummary BoostedTreesPredict FloatOutput "
 "KmeansPlusPlusInitialization KthOrderStatistic LoadAndRemapMatrix MakeUnique "
 "RetrieveTPUEmbeddingStochasticGradientDescentParameters RiscRandomUniform Simple "
 "TPUEmbeddingActivations TensorArrayScatter TensorArraySplit TensorArrayUnpack TensorArrayWrite"
 " TwoFloatInputsFloatOutput XlaSparseCoreSgd XlaSparseDenseMatmulGradWithSgdAndCsrInput "
 "XlaSparseDenseMatmulGradWithSgdAndStaticBufferSize XlaSparseDenseMatmulWithCsrInput "
 "XlaSparseDenseMatmulWithStaticBufferSize"},
{"y: float32, y: float32",
 "GenerateBoundingBoxProposals RequantizationRangePerChannel "
 "RetrieveTPUEmbeddingAdagradParameters RetrieveTPUEmbeddingFrequencyEstimatorParameters "
 "RetrieveTPUEmbeddingMomentumParameters RetrieveTPUEmbeddingProximalAdagradParameters "
 "TwoFloatOutputs XlaSparseCoreAdagrad XlaSparseDenseMatmulGradWithAdagradAndCsrInput "
 "XlaSparseDenseMatmulGradWithAdagradAndStaticBufferSize"},
{"y: float32, y: float32, y: float32",
 "RetrieveTPUEmbeddingADAMParameters RetrieveTPUEmbeddingAdadeltaParameters "
 "RetrieveTPUEmbeddingAdagradMomentumParameters RetrieveTPUEmbeddingFTRLParameters "
 "RetrieveTPUEmbeddingProximalYogiParameters RetrieveTPUEmbeddingRMSPropParameters "
 "XlaSparseCoreAdagradMomentum XlaSparseCoreAdam XlaSparseCoreFtrl "
 "XlaSparseDenseMatmulGradWithAdagradMomentumAndCsrInput "
 "XlaSparseDenseMatmulGradWithAdagradMomentumAndStaticBufferSize "
 "XlaSparseDenseMatmulGradWithAdamAndCsrInput "
 "XlaSparseDenseMatmulGradWithAdamAndStaticBufferSize "
 "XlaSparseDenseMatmulGradWithFtrlAndCsrInput "
 "XlaSparseDenseMatmulGradWithFtrlAndStaticBufferSize"},
{"y: float32, y: float32, y: float32, y: float32",
 "RetrieveTPUEmbeddingCenteredRMSPropParameters RetrieveTPUEmbeddingMDLAdagradLightParameters"},
{"y: float32, y: float32, y: float32, y: float32, y: float32",
 "FiveFloatOutputs"},
{"y: float32, y: float32, y: float32, y: int64",
 "CustomAggregator"},
{"y: float32, y: int32",
 "Foo1 Foo2 Foo3 TopKUnique TopKWithUnique"},
{"y: float32, y: int32, y: int32",
 "BoostedTreesTrainingPredict"},
{"y: float32, y: int32, y: int32, y: int32, y: float32",
 "XlaSparseDenseMatmul"},
{"y: float32, y: num_sparse_features*float32, y: num_dense_features*float32",
 "SdcaOptimizer SdcaOptimizerV2"},
{"y: float32, y: string",
 "FloatOutputStringOutput Namespace>TestStringOutput TestStringOutput"},
{"y: float64",
 "DebugNumericSummary"},
{"y: int32",
 "AccumulatorNumAccumulated BarrierIncompleteSize BarrierReadySize ComputeDedupDataSize "
 "ComputeDedupDataSizeV2 ComputeDedupDataTupleMask ComputeDedupDataTupleMaskV2 "
 "ConfigureAndInitializeGlobalTPU GetTpuTaskId GraphDefVersion IntInputIntOutput IntOutput "
 "MapIncompleteSize MapSize OpWithDefaultAttr OrderedMapIncompleteSize OrderedMapSize QueueSize "
 "QueueSizeV2 RefInputFloatInputIntOutput RequiresOlderGraphVersion "
 "ResourceAccumulatorNumAccumulated SparseMatrixNNZ SparseMatrixOrderingAMD StageSize "
 "TPUOrdinalSelector TPURoundRobin TensorArraySize TensorMapSize TwoFloatInputsIntOutput "
 "_DisconnectHostFromDistributedTPUSystem _InitializeHostForDistributedTPU"},
{"y: int32, y: float32",
 "IntOutputFloatOutput"},
{"y: int32, y: float32, y: int32",
 "BoostedTreesSparseAggregateStats"},
{"y: int32, y: float32, y: int32, y: int32, y: float32, y: float32, y: string",
 "BoostedTreesCalculateBestFeatureSplit BoostedTreesSparseCalculateBestFeatureSplit"},
{"y: int32, y: float32, y: int32, y: int32, y: int32, y: float32, y: float32, y: string",
 "BoostedTreesCalculateBestFeatureSplitV2"},
{"y: int32, y: int32",
 "GetStatsFromListOfSparseCoreCooTensors TwoIntOutputs"},
{"y: int32, y: int32, y: float32",
 "ConvertToCooTensor"},
{"y: int32, y: int32, y: float32, y: int32",
 "SortListOfSparseCoreCooTensors"},
{"y: int32, y: int32, y: float32, y: int64, y: int32, y: int32, y: int32",
 "GetMinibatchSplitsWithPhysicalReplica"},
{"y: int32, y: int32, y: int32, y: float32, y: int32, y: int32, y: int32",
 "ConvertToSparseCoreCsrWrappedCooTensor GetMinibatchesInCsrWithPhysicalReplica"},
{"y: int32, y: int32, y: type",
 "CSRSparseMatrixComponents"},
{"y: int32, y: output_types...",
 "DecodeProtoV2"},
{"y: int64",
 "AddManySparseToTensorsMap AddSparseToTensorsMap ComputeBatchSize DatasetCardinality "
 "DebugNanCount ExperimentalDatasetCardinality GetDeadline GlobalIterId Int64Output IntAttr "
 "KMC2ChainInitialization MultiDeviceIteratorInit ReaderNumRecordsProduced "
 "ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompleted ReaderNumWorkUnitsCompletedV2 "
 "RegisterDataset SdcaFprint _TensorToHashBucketFast"},
{"y: int64, y: dtype, y: int64",
 "SparseAccumulatorTakeGradient TakeManySparseFromTensorsMap"},
{"y: int64, y: dtypes...",
 "MapUnstageNoKey OrderedMapUnstageNoKey"},
{"y: int64, y: float32",
 "NearestNeighbors"},
{"y: int64, y: int32",
 "GenerateVocabRemapping"},
{"y: int64, y: int32, y: int32, y: int32, y: int32",
 "BoostedTreesGetEnsembleStates"},
{"y: int64, y: string",
 "BoostedTreesSerializeEnsemble RpcCheckStatus"},
{"y: int64, y: string, y: component_types...",
 "BarrierTakeMany"},
{"y: int64, y: type, y: int64",
 "CSRSparseMatrixToSparseTensor"},
{"y: integer_type, y: float_type",
 "SplitDedupData"},
{"y: key_dtype",
 "TensorMapStackKeys"},
{"y: n_a*int32",
 "SimpleStruct"},
{"y: n_a*int32, y: float32",
 "MixedStruct"},
{"y: n_a*int32, y: n_b*int64, y: t_c...",
 "ComplexStruct"},
{"y: num_features*float32",
 "BoostedTreesFlushQuantileSummaries BoostedTreesMakeQuantileSummaries "
 "BoostedTreesQuantileStreamResourceGetBucketBoundaries"},
{"y: num_features*int32",
 "BoostedTreesBucketize"},
{"y: num_features*int32, y: num_features*float32, y: num_features*int32, y: "
 "num_features*float32, y: num_features*float32",
 "BoostedTreesCalculateBestGainsPerFeature"},
{"y: num_outputs*float32",
 "RecvTPUEmbeddingActivations"},
{"y: num_outs*T",
 "_SwitchN"},
{"y: num_params*T, y: num_params*T",
 "CudnnRNNParamsToCanonical"},
{"y: num_params_weights*T, y: num_params_biases*T",
 "CudnnRNNParamsToCanonicalV2"},
{"y: num_replicas*T",
 "TPUReplicatedOutput"},
{"y: num_sc_per_chip*int32, y: num_sc_per_chip*int32, y: num_sc_per_chip*float32",
 "ConvertToListOfSparseCoreCooTensors"},
{"y: num_splits*T",
 "TPUPartitionedOutput TPUPartitionedOutputV2"},
{"y: num_tables*float32",
 "XlaRecvTPUEmbeddingActivations XlaRecvTPUEmbeddingActivationsV2"},
{"y: out_type, y: float32, y: float32; out_type = qint32",
 "QuantizedConv2DAndRelu QuantizedConv2DPerChannel QuantizedConv2DWithBias "
 "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasSumAndRelu QuantizedDepthwiseConv2D "
 "QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu _MklQuantizedConv2D "
 "_MklQuantizedConv2DAndRelu _MklQuantizedConv2DPerChannel _MklQuantizedConv2DWithBias "
 "_MklQuantizedConv2DWithBiasAndRelu _MklQuantizedConv2DWithBiasSumAndRelu "
 "_MklQuantizedDepthwiseConv2D _MklQuantizedDepthwiseConv2DWithBias "
 "_MklQuantizedDepthwiseConv2DWithBiasAndRelu"},
{"y: out_type, y: float32, y: float32; out_type = qint8",
 "QuantizedConv2DAndRequantize QuantizedConv2DWithBiasAndRequantize "
 "_MklQuantizedConv2DAndRequantize _MklQuantizedConv2DWithBiasAndRequantize"},
{"y: out_type, y: float32, y: float32; out_type = quint8",
 "QuantizedConv2DAndReluAndRequantize QuantizedConv2DWithBiasAndReluAndRequantize "
 "QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
 "QuantizedConv2DWithBiasSumAndReluAndRequantize "
 "QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize RequantizePerChannel "
 "_MklQuantizedConv2DAndReluAndRequantize _MklQuantizedConv2DWithBiasAndReluAndRequantize "
 "_MklQuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
 "_MklQuantizedConv2DWithBiasSumAndReluAndRequantize "
 "_MklQuantizedDepthwiseConv2DWithBiasAndReluAndRequantize"},
{"y: out_type; out_type = int32",
 "RiscShape"},
{"y: out_type; out_type = uint16",
 "AudioMicrofrontend"},
{"y: out_types...",
 "_ArrayToList"},
{"y: output_dtype; output_dtype = float32",
 "DebugNumericSummaryV2"},
{"y: output_types...",
 "DatasetToSingleElement GetElementAtIndex IteratorGetNext IteratorGetNextSync MapDefun "
 "MultiDeviceIteratorGetNextFromShard ReduceDataset UncompressElement _TPUReplicate"},
{"y: resource",
 "AnonymousIterator AnonymousIteratorV3 AnonymousMultiDeviceIteratorV3 "
 "BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp "
 "DummyIterationCounter DummyMemoryCache DummySeedGenerator ExperimentalStatsAggregatorHandle "
 "ExperimentalThreadPoolHandle FIFOQueueV2 FixedLengthRecordReaderV2 GetSessionHandleV2 "
 "IdentityReaderV2 Iterator IteratorFromStringHandle IteratorFromStringHandleV2 IteratorV2 "
 "MakeWeakResourceHandle MultiDeviceIterator MultiDeviceIteratorFromStringHandle MutexV2 "
 "OneShotIterator PaddingFIFOQueueV2 PriorityQueueV2 RandomShuffleQueueV2 "
 "ResourceConditionalAccumulator RpcServer StatsAggregatorHandle StatsAggregatorHandleV2 "
 "StubResourceHandleOp SummaryWriter TFRecordReaderV2 TextLineReaderV2 ThreadPoolHandle "
 "WholeFileReaderV2 _XlaAotOnlyVarHandleOp"},
{"y: resource, y: string",
 "RpcClient"},
{"y: resource, y: variant",
 "AnonymousIteratorV2 AnonymousMemoryCache AnonymousMultiDeviceIterator "
 "AnonymousRandomSeedGenerator AnonymousSeedGenerator RpcCall"},
{"y: result_dtypes...",
 "XlaCustomCallV2"},
{"y: string",
 "AudioSummary AudioSummaryV2 BoostedTreesExampleDebugOutputs CollateTPUEmbeddingMemory "
 "ConfigureDistributedTPU ConfigureTPUEmbeddingHost ConfigureTPUEmbeddingMemory DatasetToGraph "
 "DatasetToGraphV2 DevicePlacementOp DtypeWithDefaultOp EncodeProto "
 "ExecuteTPUEmbeddingPartitioner ExperimentalIteratorGetDevice "
 "ExperimentalStatsAggregatorSummary Fact GetOptions GetSessionHandle HistogramSummary "
 "ImageSummary IteratorGetDevice IteratorGetModelProto IteratorToStringHandle KernelLabel "
 "KernelLabelRequired MatchingFiles MergeSummary MultiDeviceIteratorToStringHandle ReadFile "
 "ReaderSerializeState ReaderSerializeStateV2 RecordInput RegisterDatasetV2 ScalarSummary "
 "StatsAggregatorSummary TPUCompilationResult TensorSummary TensorSummaryV2 TpuHandleToProtoKey "
 "WorkerHeartbeat _ConfigureDistributedTPU _WaitForDistributedTPU "
 "_XlaCompileMlirPlaceholderProgramKey"},
{"y: string, y: bool",
 "_XlaCompile"},
{"y: string, y: int32, y: int64, y: int32, y: int64, y: int32, y: int32",
 "Skipgram"},
{"y: string, y: num_computations*string",
 "_TPUCompileMlir"},
{"y: string, y: num_computations*string, y: num_computations*bool",
 "TPUCompile"},
{"y: string, y: string",
 "FinalizeTPUEmbeddingV2 ReaderRead ReaderReadUpTo ReaderReadUpToV2 ReaderReadV2"},
{"y: t...",
 "OutTypeListRestrict"},
{"y: tensor_type",
 "_HostRecv _Recv"},
{"y: type",
 "CSRSparseMatrixToDense"},
{"y: uint64",
 "DatasetFingerprint"},
{"y: value_dtype",
 "TensorMapLookup"},
{"y: variant",
 "AssertCardinalityDataset AssertNextDataset AssertPrevDataset AutoShardDataset BatchDataset "
 "BatchDatasetV2 BytesProducedStatsDataset CSVDataset CSVDatasetV2 CacheDataset CacheDatasetV2 "
 "ChooseFastestBranchDataset ChooseFastestDataset CompositeTensorVariantFromComponents "
 "CompressElement ConcatenateDataset DataServiceDataset DataServiceDatasetV2 "
 "DataServiceDatasetV3 DataServiceDatasetV4 DatasetFromGraph DenseToCSRSparseMatrix "
 "DenseToSparseBatchDataset DirectedInterleaveDataset EmptyTensorMap "
 "ExperimentalAssertNextDataset ExperimentalAutoShardDataset "
 "ExperimentalBytesProducedStatsDataset ExperimentalCSVDataset ExperimentalChooseFastestDataset "
 "ExperimentalDenseToSparseBatchDataset ExperimentalDirectedInterleaveDataset "
 "ExperimentalGroupByReducerDataset ExperimentalGroupByWindowDataset "
 "ExperimentalIgnoreErrorsDataset ExperimentalLMDBDataset ExperimentalLatencyStatsDataset "
 "ExperimentalMapAndBatchDataset ExperimentalMapDataset ExperimentalMatchingFilesDataset "
 "ExperimentalMaxIntraOpParallelismDataset ExperimentalNonSerializableDataset "
 "ExperimentalParallelInterleaveDataset ExperimentalParseExampleDataset "
 "ExperimentalPrivateThreadPoolDataset ExperimentalRandomDataset ExperimentalRebatchDataset "
 "ExperimentalScanDataset ExperimentalSetStatsAggregatorDataset ExperimentalSleepDataset "
 "ExperimentalSlidingWindowDataset ExperimentalSqlDataset ExperimentalTakeWhileDataset "
 "ExperimentalThreadPoolDataset ExperimentalUnbatchDataset ExperimentalUniqueDataset "
 "FilterByLastComponentDataset FilterDataset FinalizeDataset FixedLengthRecordDataset "
 "FixedLengthRecordDatasetV2 FlatMapDataset GeneratorDataset GlobalShuffleDataset "
 "GroupByReducerDataset GroupByWindowDataset IgnoreErrorsDataset IndexFlatMapDataset "
 "InterleaveDataset IteratorGetNextAsOptional LMDBDataset LatencyStatsDataset "
 "LegacyParallelInterleaveDatasetV2 ListDataset ListSnapshotChunksDataset LoadDataset "
 "MapAndBatchDataset MapDataset MatchingFilesDataset MaxIntraOpParallelismDataset MergeDedupData"
 " ModelDataset MutexLock NonSerializableDataset OptimizeDataset OptimizeDatasetV2 "
 "OptionsDataset PaddedBatchDataset PaddedBatchDatasetV2 ParallelBatchDataset "
 "ParallelFilterDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2 "
 "ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 ParallelMapDataset "
 "ParallelMapDatasetV2 ParseExampleDataset ParseExampleDatasetV2 PrefetchDataset Prelinearize "
 "PrelinearizeTuple PrivateThreadPoolDataset RandomDataset RandomDatasetV2 RangeDataset "
 "RebatchDataset RebatchDatasetV2 RepeatDataset RewriteDataset SamplingDataset SaveDatasetV2 "
 "ScanDataset SerializeIterator SetStatsAggregatorDataset ShardDataset ShuffleAndRepeatDataset "
 "ShuffleAndRepeatDatasetV2 ShuffleDataset ShuffleDatasetV2 ShuffleDatasetV3 SkipDataset "
 "SleepDataset SlidingWindowDataset SnapshotChunkDataset SnapshotDataset SnapshotDatasetReader "
 "SnapshotDatasetV2 SnapshotNestedDatasetReader SparseMatrixAdd SparseMatrixMul "
 "SparseMatrixSoftmax SparseMatrixSoftmaxGrad SparseMatrixSparseCholesky "
 "SparseMatrixSparseMatMul SparseMatrixTranspose SparseMatrixZeros SparseTensorSliceDataset "
 "SparseTensorToCSRSparseMatrix SqlDataset TFRecordDataset TFRecordDatasetV2 TakeDataset "
 "TakeWhileDataset TensorDataset TensorMapErase TensorMapInsert TensorSliceDataset "
 "TextLineDataset ThreadPoolDataset UnbatchDataset UniqueDataset UnwrapDatasetVariant "
 "WeightedFlatMapDataset WindowDataset WindowOp WrapDatasetVariant "
 "XlaRecvTPUEmbeddingDeduplicationData XlaRecvTPUEmbeddingDeduplicationDataV2 ZipDataset"},
