// RUN: %clang -std=gnu11 -w -S -emit-llvm -fno-discard-value-names -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes %s -o -
typedef unsigned long long u64;
void *malloc(__SIZE_TYPE__), free(void *);
typedef struct { unsigned int m0 : 1; } f_t;
void f(f_t *p, const u64 *in, u64 *out) {
  out[0] = sizeof(f_t), out[1] = _Alignof(f_t);
  p->m0 = 1ull;
}
