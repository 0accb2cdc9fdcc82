// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_x3: tensor<1x1x4x9xf32>, %in_v0: tensor<1x1x5x9xf32>) -> (tensor<1x1x5x4xf32>) {
  %0 = tensor.empty() : tensor<1x1x5x4xf32>
  %1 = arith.constant 0.000000000e+00 : f32
  %2 = linalg.fill ins(%1 : f32) outs(%0 : tensor<1x1x5x4xf32>) -> tensor<1x1x5x4xf32>
  %3 = linalg.mmt4d
      ins(%in_v0, %in_x3 : tensor<1x1x5x9xf32>, tensor<1x1x4x9xf32>) outs(%2 : tensor<1x1x5x4xf32>) -> tensor<1x1x5x4xf32>
  return %3 : tensor<1x1x5x4xf32>
}
