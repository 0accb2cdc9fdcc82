// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_x8: tensor<2x3xf32>, %in_v0: tensor<7x2xf32>) -> (tensor<2x2xf32>) {
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = arith.constant -3.402823466e+38 : f32
  %2 = linalg.fill ins(%1 : f32) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(a, b, c) -> (b * 3 + 2, a)>, affine_map<(a, b, c) -> (a, c)>, affine_map<(a, b, c) -> (a, b)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%in_v0, %in_x8 : tensor<7x2xf32>, tensor<2x3xf32>) outs(%2 : tensor<2x2xf32>) {
  ^bb0(%a0: f32, %a1: f32, %o0: f32):
    %t0 = arith.maximumf %a0, %a1 : f32
    %r0 = arith.maximumf %o0, %t0 : f32
    linalg.yield %r0 : f32
  } -> (tensor<2x2xf32>)
  return %3 : tensor<2x2xf32>
}
