// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic %s -o %t
func.func @main(%x0: tensor<1x3x2xi32>, %x1: tensor<3xi64>) -> (tensor<1x3xi32>) {
  %0 = tensor.extract_slice %x0[0, 0, 1] [1, 3, 1] [1, 1, 1] : tensor<1x3x2xi32> to tensor<1x3xi32>
  %1 = tensor.empty() : tensor<1x3xi32>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%x1 : tensor<3xi64>) outs(%1 : tensor<1x3xi32>) {
  ^bb0(%a0: i64, %o0: i32):
    %i0 = linalg.index 0 : index
    %i1 = arith.index_cast %a0 : i64 to index
    %r0 = tensor.extract %0[%i0, %i1] : tensor<1x3xi32>
    linalg.yield %r0 : i32
  } -> (tensor<1x3xi32>)
  return %2 : tensor<1x3xi32>
}
