// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_v0: tensor<6x?xi16>) -> (tensor<?xi16>) {
  %0 = arith.constant 1 : index
  %1 = tensor.dim %in_v0, %0 : tensor<6x?xi16>
  %2 = tensor.empty(%1) : tensor<?x6xi16>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%in_v0 : tensor<6x?xi16>) outs(%2 : tensor<?x6xi16>) {
  ^bb0(%a0: i16, %o0: i16):
    linalg.yield %a0 : i16
  } -> (tensor<?x6xi16>)
  %4 = arith.constant 6 : index
  %5 = arith.muli %1, %4 : index
  %6 = tensor.empty(%5) : tensor<?xi16>
  %7 = linalg.unpack %3 inner_dims_pos = [0] inner_tiles = [6] into %6 : tensor<?x6xi16> -> tensor<?xi16>
  return %7 : tensor<?xi16>
}
