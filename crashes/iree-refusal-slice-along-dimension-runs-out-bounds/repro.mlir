// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic %s -o %t
func.func @main(%x0: tensor<?x256x4x4xi8>, %x1: tensor<1x256x3x3xf32>) -> (tensor<?x1x1x1xf32>) {
  %0 = arith.constant 0 : index
  %1 = tensor.dim %x0, %0 : tensor<?x256x4x4xi8>
  %2 = arith.constant 5.000000000e-01 : f32
  %3 = arith.constant 1.000000000e+00 : f32
  %4 = tensor.empty(%1) : tensor<?x256x4x4xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x0 : tensor<?x256x4x4xi8>) outs(%4 : tensor<?x256x4x4xf32>) {
  ^bb0(%a0: i8, %o0: f32):
    %f = arith.sitofp %a0 : i8 to f32
    %s = arith.subf %f, %3 : f32
    %r0 = arith.mulf %s, %2 : f32
    linalg.yield %r0 : f32
  } -> (tensor<?x256x4x4xf32>)
  %6 = tensor.empty(%1) : tensor<?x1x1x1xf32>
  %7 = arith.constant 0.000000000e+00 : f32
  %8 = linalg.fill ins(%7 : f32) outs(%6 : tensor<?x1x1x1xf32>) -> tensor<?x1x1x1xf32>
  %9 = linalg.conv_2d_nchw_fchw {strides = dense<[2, 2]> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%5, %x1 : tensor<?x256x4x4xf32>, tensor<1x256x3x3xf32>) outs(%8 : tensor<?x1x1x1xf32>) -> tensor<?x1x1x1xf32>
  return %9 : tensor<?x1x1x1xf32>
}
