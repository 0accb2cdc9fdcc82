// RUN: iree-compile --iree-hal-target-backends=vulkan-spirv %s -o %t
func.func @main(%x0: tensor<?x?x5xi32>) -> (tensor<?x?x2xi32>) {
  %0 = arith.constant 0 : index
  %1 = tensor.dim %x0, %0 : tensor<?x?x5xi32>
  %2 = arith.constant 1 : index
  %3 = tensor.dim %x0, %2 : tensor<?x?x5xi32>
  %4 = tensor.extract_slice %x0[0, 0, 1] [%1, %3, 2] [1, 1, 2] : tensor<?x?x5xi32> to tensor<?x?x2xi32>
  return %4 : tensor<?x?x2xi32>
}
