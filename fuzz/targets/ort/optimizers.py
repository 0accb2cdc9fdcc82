"""Blaming ONNX Runtime's graph optimizers."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...observation import Build, Observation, Outcome

LOST_KERNEL = "lost-kernel"
"""The `step` of a refusal that ONNX Runtime words as a missing feature, though it runs the model unoptimized."""

BLOCKED_LAYOUT = "NchwcTransformer"
"""It packs channels into blocks as wide as the CPU's vectors, and leaves alone a node whose channels do not fit."""

TRANSFORMERS = """
    EnsureUniqueDQForNodeUnit Level1_RuleBasedTransformer DoubleQDQPairsRemover ConstantSharing
    CommonSubexpressionElimination ConstantFolding MatMulAddFusion ReshapeFusion FreeDimensionOverrideTransformer
    SliceConcatToSpaceToDepthFusion GeluFusionL1 LayerNormFusionL1 QDQPropagationTransformer WeightBiasQuantization
    WhereDummyDq TransposeOptimizer Level2_RuleBasedTransformer TransposeOptimizer_CPUExecutionProvider
    QDQS8ToU8Transformer QDQSelectorActionTransformer GemmActivationFusion MatMulIntegerToFloatFusion
    DynamicQuantizeMatMulFusion ConvActivationFusion GeluFusionL2 LayerNormFusionL2 SimplifiedLayerNormFusion
    AttentionFusion EmbedLayerNormFusion GatherSliceToSplitFusion GatherToSliceFusion MatmulTransposeFusion
    BiasGeluFusion GroupQueryAttentionFusion SkipLayerNormFusion BiasSkipLayerNormFusion FastGeluFusion
    QuickGeluFusion SwiGluFusion BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion MatMulActivationFusion
    MatMulNBitsFusion GroupQueryAttentionPreNormFusion QDQFinalCleanupTransformer NchwcTransformer NhwcTransformer
    ConvAddActivationFusion RemoveDuplicateCastTransformer CastFloat16Transformer
    FuseFp16InitializerToFp32NodeTransformer MemcpyTransformer
""".split()  # noqa: SIM905
"""Those that a CPU session of 1.32 logs, in its order. Rewrite rules are logged together, by their level."""

# The names that `disabled_optimizers` takes; a release ignores those that it lacks. Passes that mostly prepare the
# way for others come last, so that they are blamed only if nothing more specific cures a failure.
_OPTIMIZERS = """
    EmbedLayerNormFusion AttentionFusion NhwcTransformer MatMulNBitsFusion
    GatherToSliceFusion GatherSliceToSplitFusion GatherToSplitFusion SliceConcatToSpaceToDepthFusion ReshapeFusion
    Pad_Fusion FuseReluClip DivMulFusion NotWhereFusion NoopElimination ExpandElimination EliminateSlice
    EliminateDropout UnsqueezeElimination PreShapeNodeElimination CastChainElimination LabelEncoderFusion
    ConvAddFusion ConvMulFusion ConvBNFusion ConvActivationFusion ConvAddActivationFusion
    GemmSumFusion GemmTransposeFusion GemmActivationFusion MatMulScaleFusion MatmulTransposeFusion MatMulAddFusion
    MatMul_BatchNormalization_Fusion MatMulActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion
    ClipQuantRewrite ReluQuantRewrite DoubleQDQPairsRemover QDQPropagationTransformer
    QDQSelectorActionTransformer QDQS8ToU8Transformer WeightBiasQuantization QDQFinalCleanupTransformer
    WhereDummyDq GroupQueryAttentionPreNormFusion GroupQueryAttentionFusion BiasDropoutFusion
    BiasSkipLayerNormFusion GeluApproximation FreeDimensionOverrideTransformer
    SkipLayerNormFusion BiasGeluFusion BiasSoftmaxFusion FastGeluFusion
    QuickGeluFusion GeluFusionL1 GeluFusionL2 GeluFusion LayerNormFusionL1 LayerNormFusionL2 LayerNormFusion
    SimplifiedLayerNormFusion SwiGluFusion FuseFp16InitializerToFp32NodeTransformer
    NchwcTransformer TransposeOptimizer TransposeOptimizer_CPUExecutionProvider
    CommonSubexpressionElimination ConstantSharing CastElimination EliminateIdentity ConstantFolding
    Level1_RuleBasedTransformer Level2_RuleBasedTransformer
""".split()  # noqa: SIM905


def guilty_optimizer(cured_without: Callable[[Sequence[str]], bool]) -> str:
    """The first optimizer whose absence cures a failure, or just "optimizer" if no single one's does.

    It is sought by halving, and one by one only if the others' absence has misled that.
    """
    first = bisect.bisect(range(len(_OPTIMIZERS)), False, key=lambda last: cured_without(_OPTIMIZERS[: last + 1]))
    suspects = [*_OPTIMIZERS[first : first + 1], *_OPTIMIZERS]
    return next((name for name in suspects if cured_without([name])), "optimizer")


def lost_kernels_refused(observation: Observation) -> Observation:
    """What runs in the first build, unoptimized, is supported. A later one that has no kernel for it is at fault."""
    plain, *optimized = observation
    builds = [Build(build.load, tuple(map(_refused_if_lost, plain.runs, build.runs))) for build in optimized]
    return plain, *builds


def _refused_if_lost(plain: Outcome, optimized: Outcome) -> Outcome:
    if plain.status != "returned" or optimized.status != "unsupported":
        return optimized
    message = f"supported only without the optimizer: {optimized.message}"
    return replace(optimized, status="refused", message=message, step=LOST_KERNEL)
