// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic --iree-llvmcpu-debug-symbols=false --iree-input-type=none --iree-opt-data-tiling=false %s -o %t
func.func @main(%in_x1: tensor<1x1x1x1xi16>, %in_v3: tensor<?x?x?x?xi16>) -> (tensor<?x1x?x1xi32>) {
  %0 = arith.constant 0 : index
  %1 = tensor.dim %in_v3, %0 : tensor<?x?x?x?xi16>
  %2 = arith.constant 1 : index
  %3 = tensor.dim %in_v3, %2 : tensor<?x?x?x?xi16>
  %4 = arith.constant 2 : index
  %5 = tensor.dim %in_v3, %4 : tensor<?x?x?x?xi16>
  %6 = arith.constant 3 : index
  %7 = tensor.dim %in_v3, %6 : tensor<?x?x?x?xi16>
  %8 = tensor.empty(%1, %5) : tensor<?x1x?x1xi32>
  %9 = arith.constant 0 : i32
  %10 = linalg.fill ins(%9 : i32) outs(%8 : tensor<?x1x?x1xi32>) -> tensor<?x1x?x1xi32>
  %11 = linalg.mmt4d
      ins(%in_v3, %in_x1 : tensor<?x?x?x?xi16>, tensor<1x1x1x1xi16>) outs(%10 : tensor<?x1x?x1xi32>) -> tensor<?x1x?x1xi32>
  return %11 : tensor<?x1x?x1xi32>
}
