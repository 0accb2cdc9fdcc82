// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_x0: tensor<1xi16>) -> (tensor<1xi16>) {
  %0 = arith.constant 0 : index
  %1 = tensor.extract %in_x0[%0] : tensor<1xi16>
  %2 = arith.constant 0 : i16
  %3 = arith.cmpi sgt, %1, %2 : i16
  %6 = scf.if %3 -> (tensor<1xi16>) {
    %4 = tensor.empty() : tensor<1xi16>
    %5 = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
        ins(%in_x0, %in_x0 : tensor<1xi16>, tensor<1xi16>) outs(%4 : tensor<1xi16>) {
    ^bb0(%a0: i16, %a1: i16, %o0: i16):
      %r0 = arith.addi %a0, %a1 : i16
      linalg.yield %r0 : i16
    } -> (tensor<1xi16>)
    scf.yield %5 : tensor<1xi16>
  } else {
    scf.yield %in_x0 : tensor<1xi16>
  }
  return %6 : tensor<1xi16>
}
