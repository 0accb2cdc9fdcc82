// RUN: iree-compile --iree-hal-target-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic %s -o %t
func.func @main(%x0: tensor<2xf32>) -> (tensor<2xf32>) {
  %0 = tensor.extract_slice %x0[1] [2] [-1] : tensor<2xf32> to tensor<2xf32>
  return %0 : tensor<2xf32>
}
