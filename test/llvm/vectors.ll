; The intrinsics on vectors that clang emits only for some processors.
; RUN: xrun -interp %s | FileCheck %s --match-full-lines
; RUN: xrun %s | FileCheck %s --match-full-lines

@format = constant [10 x i8] c"%d %d %d\0A\00"
declare i32 @printf(ptr, ...)

; CHECK: 2 3 121
define i32 @main() {
  %first = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> <i1 0, i1 0, i1 1, i1 1>, i1 false)
  %none = call i32 @llvm.experimental.cttz.elts.i32.v3i1(<3 x i1> zeroinitializer, i1 false)
  %sums = call <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v6i32(<2 x i32> <i32 100, i32 0>, <6 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6>)
  %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %sums)
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %none, i32 %sum)
  ret i32 0
}
