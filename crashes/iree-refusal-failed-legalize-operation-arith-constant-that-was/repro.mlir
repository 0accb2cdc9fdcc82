// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_x0: tensor<1xf16>, %in_x1: tensor<1xf16>) -> (tensor<1xf16>) {
  %0 = arith.constant 0 : index
  %1 = tensor.extract %in_x0[%0] : tensor<1xf16>
  %2 = arith.constant 0.000000000e+00 : f16
  %3 = arith.cmpf ogt, %1, %2 : f16
  %8 = scf.if %3 -> (tensor<1xf16>) {
    %4 = tensor.empty() : tensor<1xf16>
    %5 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
        ins(%in_x0, %in_x1 : tensor<1xf16>, tensor<1xf16>) outs(%4 : tensor<1xf16>) {
    ^bb0(%a0: f16, %a1: f16, %o0: f16):
      %r0 = arith.minimumf %a0, %a1 : f16
      linalg.yield %r0 : f16
    } -> (tensor<1xf16>)
    scf.yield %5 : tensor<1xf16>
  } else {
    %6 = tensor.empty() : tensor<1xf16>
    %7 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
        ins(%in_x1, %in_x0 : tensor<1xf16>, tensor<1xf16>) outs(%6 : tensor<1xf16>) {
    ^bb0(%a0: f16, %a1: f16, %o0: f16):
      %r0 = arith.addf %a0, %a1 : f16
      linalg.yield %r0 : f16
    } -> (tensor<1xf16>)
    scf.yield %7 : tensor<1xf16>
  }
  return %8 : tensor<1xf16>
}
